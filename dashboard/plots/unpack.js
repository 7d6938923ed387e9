// Fills a radar grid's data source from the one array that the server sends for all its panels.
export default ({target}, packed) => {
  const [all] = packed.data.numbers
  const {shapes, texts} = JSON.parse(packed.data.contents[0])
  const data = {...texts}
  let start = all.byteOffset
  for (const [name, shape] of Object.entries(shapes)) {
    const part = new Float32Array(all.buffer, start, shape.reduce((a, b) => a * b))
    data[name] = [shape.length > 1 ? new all.constructor(part, shape) : part]
    start += part.byteLength
  }
  target.data = data
}
