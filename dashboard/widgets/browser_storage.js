// Holds the form's unsaved text in the tab's own storage, and hands it back after a reload.
export function render({model}) {
  const read = () => JSON.parse(sessionStorage.getItem("hookecho review") ?? "{}")
  const write = (kept) => sessionStorage.setItem("hookecho review", JSON.stringify(kept))
  // What is typed while the connection is down never reaches Python.
  const typed = (event) => {
    const path = event.composedPath()
    const field = ["percent", "note", "box"].find((name) => path.some((element) => element.classList?.contains(`kept-${name}`)))
    if (!field) return
    const kept = read(), edits = kept.edits ?? {}
    write({...kept, edits: {...edits, [model.case]: {...edits[model.case], [field]: path[0].value}}})
  }
  model.send_msg(JSON.stringify(read()))
  model.on("kept", () => write(JSON.parse(model.kept)))
  document.addEventListener("input", typed)
  model.on("remove", () => document.removeEventListener("input", typed))
}
