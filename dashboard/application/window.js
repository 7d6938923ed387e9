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
  // Projector mode enlarges the type, and on a small screen leaves out the lower row of plots.
  const had = {}
  const fit = () => {
    const scale = model.projector ? 1.35 : 1
    root.setProperty("--text", scale)
    root.setProperty("--side-scale", model.projector ? 1.2 : 1)
    const room = {left: innerWidth >= 900 * scale, right: innerWidth >= 1200 * scale, lower: innerHeight >= 620 * scale}
    for (const [side, hasRoom] of Object.entries(room)) {
      if (had[side] !== hasRoom) setOpen(side, hasRoom)
      had[side] = hasRoom
    }
  }
  fit()
  model.on("projector", fit)
  window.addEventListener("resize", fit, options)
  document.addEventListener("click", (event) => {
    const side = event.composedPath()[0].dataset?.fold
    if (side) setOpen(side, !isOpen(side))
  }, options)

  // Keys go to Python, unless a control that needs them has the focus.
  const typesText = "textarea, input:not([type=checkbox], [type=file], [type=range], [aria-hidden])"
  const needsKeys = (element, key) => element.matches?.(".MuiMenu-root, .MuiPopover-root, .MuiDialog-root")
    || element.matches?.("input[type=range]") && /^(Arrow|Home|End)/.test(key)
    || element.matches?.(typesText) && !key.startsWith("Page")
  document.addEventListener("beforeinput", (event) => {
    if (event.composedPath()[0].matches?.(typesText)) model.send_msg("typing")
  }, options)
  document.addEventListener("keydown", (event) => {
    const path = event.composedPath()
    if (event.key === "Escape" && path[0].matches?.("textarea, input")) path[0].blur()
    if (path.some((element) => needsKeys(element, event.key)) || event.ctrlKey || event.metaKey || event.altKey) return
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

  sessionStorage.hookechoScreen ??= crypto.getRandomValues(new Uint32Array(4)).join("-")
  model.send_msg("screen " + sessionStorage.hookechoScreen)

  model.on("msg:custom", async ({name, content}) => {
    const file = await (await fetch("data:application/octet-stream;base64," + content)).blob()
    const link = Object.assign(document.createElement("a"), {href: URL.createObjectURL(file), download: name})
    link.click()
    setTimeout(() => URL.revokeObjectURL(link.href), 60_000)
  })
}
