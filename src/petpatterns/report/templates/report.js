"use strict";

// A link opens its target, and whatever that is folded into. The browser scrolls, so that Back returns.
function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  for (let node = target; node; node = node.parentElement) {
    if (node.tagName === "DETAILS") node.open = true;
  }
  return target;
}
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (link) reveal(link.hash);
});
reveal(location.hash)?.scrollIntoView();

let folded = [];
addEventListener("beforeprint", () => {
  folded = [...document.querySelectorAll("details:not([open])")];
  for (const one of folded) one.open = true;
  for (const image of document.images) image.loading = "eager";
});
addEventListener("afterprint", () => folded.forEach((one) => (one.open = false)));

// The clipboard's newer interface is not open to a page that is a file.
function copy(button, forms) {
  const write = (event) => {
    event.preventDefault();
    for (const [type, text] of Object.entries(forms)) event.clipboardData.setData(type, text);
  };
  document.addEventListener("copy", write, { once: true });
  const label = (button.dataset.label ??= button.textContent);
  button.textContent = document.execCommand("copy") ? "Copied" : "Select it and copy";
  setTimeout(() => (button.textContent = label), 1500);
}
for (const button of document.querySelectorAll(".table .copy")) {
  button.addEventListener("click", () => {
    const table = button.closest(".table").querySelector("table").cloneNode(true);
    for (const note of table.querySelectorAll("small")) note.textContent &&= ` (${note.textContent})`;
    const rows = [...table.rows].map((row) => [...row.cells].map((cell) => (cell.textContent = cell.textContent)));
    copy(button, { "text/plain": rows.map((row) => row.join("\t")).join("\n"), "text/html": table.outerHTML });
  });
}

for (const player of document.querySelectorAll(".player")) {
  const slider = player.querySelector("input");
  const button = player.querySelector("button");
  const years = JSON.parse(player.dataset.years);
  let timer = null;

  const show = (frame) => {
    slider.value = frame;
    slider.setAttribute("aria-valuetext", `Year ${years[frame]}`);
    player.style.setProperty("--frame", frame);
    player.querySelector("output").textContent = years[frame];
    for (const mean of player.querySelectorAll("[data-means]")) {
      mean.textContent = JSON.parse(mean.dataset.means)[frame];
    }
  };
  const pause = () => {
    clearInterval(timer);
    timer = null;
    button.textContent = "Play";
  };
  const atEnd = () => slider.valueAsNumber === years.length - 1;

  slider.addEventListener("input", () => {
    pause();
    show(slider.valueAsNumber);
  });
  button.addEventListener("click", () => {
    if (timer) return pause();
    if (atEnd()) show(0);
    button.textContent = "Pause";
    timer = setInterval(() => (atEnd() ? pause() : show(slider.valueAsNumber + 1)), 400);
  });
}
