// What belongs to the browser's window: keys, the address, downloads, and folding the side columns.
export function render({model}) {
  const listening = new AbortController()
  const options = {capture: true, signal: listening.signal}
  model.on("remove", () => listening.abort())

  const root = document.documentElement.style
  const isOpen = (side) => root.getPropertyValue(`--${side}`) !== "0"
  const setOpen = (side, open) => {
    root.setProperty(`--${side}`, open ? "1" : "0")
    open ? root.removeProperty(`--${side}-visibility`) : root.setProperty(`--${side}-visibility`, "hidden")
  }
  for (const [side, width] of [["left", 900], ["right", 1200]]) {
    const isWide = matchMedia(`(min-width: ${width}px)`)
    setOpen(side, isWide.matches)
    isWide.addEventListener("change", () => setOpen(side, isWide.matches), options)
  }
  document.addEventListener("click", (event) => {
    const side = event.composedPath()[0].dataset?.fold
    if (side) setOpen(side, !isOpen(side))
  }, options)

  // Keys go to Python, unless a control that needs them has the focus.
  const needsKeys = "textarea, input:not([type=checkbox], [type=file]), .MuiMenu-root, .MuiPopover-root, .MuiDialog-root"
  document.addEventListener("keydown", (event) => {
    const path = event.composedPath()
    if (event.key === "Escape" && path[0].matches?.("textarea, input")) path[0].blur()
    if (path.some((element) => element.matches?.(needsKeys)) || event.ctrlKey || event.metaKey || event.altKey) return
    const key = (event.shiftKey && event.key.length > 1 ? "Shift+" : "") + event.key
    const side = {",": "left", ".": "right"}[key]
    if (side) setOpen(side, !isOpen(side))
    if (!model.keys.includes(key)) return
    event.preventDefault()
    event.stopPropagation()
    model.send_msg(key)
  }, options)

  // The address follows the view. Only another page or store adds to the browser's history.
  const place = (query) => ["page", "store"].map((key) => new URLSearchParams(query).get(key)).join()
  let hasAddress = false
  model.on("query", () => {
    const hasMoved = hasAddress && place(location.search) !== place(model.query)
    history[hasMoved ? "pushState" : "replaceState"](null, "", "?" + model.query)
    hasAddress = true
  })
  window.addEventListener("popstate", () => model.send_msg("link " + location.search.slice(1)), options)

  model.on("msg:custom", async ({name, content}) => {
    const file = await (await fetch("data:application/octet-stream;base64," + content)).blob()
    const link = Object.assign(document.createElement("a"), {href: URL.createObjectURL(file), download: name})
    link.click()
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000)
  })
}
