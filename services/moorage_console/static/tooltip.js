// One tooltip for every element with a `data-tip`.

const tip = document.getElementById("tip");
const GAP = 14;

function follow(event) {
  const text = event.target.closest?.("[data-tip]")?.dataset.tip;
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  const left = Math.min(event.clientX + GAP, innerWidth - tip.offsetWidth - GAP);
  const above = event.clientY - tip.offsetHeight - GAP;
  tip.style.translate = `${Math.max(0, left)}px ${above > 0 ? above : event.clientY + GAP}px`;
}

addEventListener("pointermove", follow);
for (const name of ["hashchange", "scroll"]) addEventListener(name, () => (tip.hidden = true));
document.documentElement.addEventListener("pointerleave", () => (tip.hidden = true));
