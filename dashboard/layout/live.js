// HTML that is replaced without a new page layout. A click on [data-pick] goes to Python.
export function render({model}) {
  const root = document.createElement("div")
  root.className = "live"
  const mark = () => {
    for (const item of root.querySelectorAll("[role=option]")) {
      const chosen = item.dataset.pick === model.selected
      if (chosen !== (item.ariaSelected === "true")) item.ariaSelected = chosen
      if (chosen) requestAnimationFrame(() => item.scrollIntoView({block: "nearest"}))
    }
  }
  const fill = () => {
    const focused = root.getRootNode().activeElement?.dataset?.pick
    root.innerHTML = model.html
    if (focused) root.querySelector(`[data-pick="${focused}"]`)?.focus()
    mark()
  }
  root.addEventListener("click", (event) => {
    const picked = event.target.closest("[data-pick]")
    if (picked) model.send_msg(picked.dataset.pick)
  })
  model.on("html", fill)
  model.on("selected", mark)
  model.on("after_render", mark)
  fill()
  return root
}
