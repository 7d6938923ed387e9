// Sends the keys that Python asks for, unless a control that needs them has the focus.
export function render({model}) {
  const listen = (event) => {
    const typing = event.composedPath().some((element) => element.matches?.(
      "textarea, input:not([type=checkbox], [type=file]), .MuiMenu-root, .MuiPopover-root, .MuiDialog-root"))
    if (event.key === "Escape" && event.composedPath()[0].matches?.("textarea, input")) event.composedPath()[0].blur()
    const key = (event.shiftKey && event.key.length > 1 ? "Shift+" : "") + event.key
    if (typing || event.ctrlKey || event.metaKey || event.altKey || !model.keys.includes(key)) return
    event.preventDefault()
    event.stopPropagation()
    model.send_msg(key)
  }
  // The address follows the view, without adding to the browser's history.
  const address = () => history.replaceState(null, "", "?" + model.query)
  model.on("query", address)
  document.addEventListener("keydown", listen, true)
  model.on("remove", () => document.removeEventListener("keydown", listen, true))
}
