// The address holds the view, so coming back is a matter of loading it again once the server answers.
const notice = Object.assign(document.createElement("div"), {
  role: "alert", textContent: "The connection was lost. This view comes back once the server answers."})
notice.style.cssText = `position: fixed; inset: 0 0 auto; z-index: 2000; padding: 13px;
  text-align: center; font: 15px sans-serif; color: white; background: #a14e00`
document.body.append(notice)
const retry = () => fetch("static/js/bokeh.min.js", {method: "HEAD", cache: "no-store"})
  .then((answer) => answer.status < 500 ? location.reload() : Promise.reject())
  .catch(() => setTimeout(retry, 1000))
setTimeout(retry, 500)
