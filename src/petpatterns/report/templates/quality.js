"use strict";

const scans = document.getElementById("scans");
const headings = [...scans.tHead.rows[0].cells];
const collator = new Intl.Collator("en", { numeric: true });
const tickOf = (row) => row.querySelector("input");

headings.forEach((heading, column) => {
  heading.addEventListener("click", () => {
    const direction = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");
    const rows = [...scans.tBodies[0].rows].map((row) => {
      const cell = row.cells[column];
      const text = cell.querySelector("input:checked") ? "ticked" : cell.textContent;
      return { row, text, value: Number(cell.dataset.value) };
    });
    const order = (a, b) => (Number.isNaN(a.value) ? collator.compare(a.text, b.text) : a.value - b.value);
    rows.sort((a, b) => !a.text - !b.text || direction * order(a, b)); // empty cells stay last
    scans.tBodies[0].append(...rows.map(({ row }) => row));
    scans.parentElement.scrollTop = 0;
  });
});

const choices = document.querySelector("#choices textarea");

function writeChoices() {
  const entry = (row) => {
    const [subject, session, tracer] = JSON.parse(row.dataset.scan);
    const given = Object.entries({ subject, session, tracer, reason: row.dataset.reason }).filter(([, text]) => text);
    return `  { ${given.map(([key, text]) => `${key} = ${JSON.stringify(text)}`).join(", ")} },\n`; // as TOML has strings
  };
  const list = (name, rows) => `${name} = [${rows.length ? "\n" : ""}${rows.map(entry).join("")}]\n`;
  const rows = [...scans.tBodies[0].rows];
  const kept = rows.filter((row) => row.dataset.choice === "kept" && !tickOf(row).checked);
  choices.value = `[qc]\n${list("exclude", rows.filter((row) => tickOf(row).checked))}${kept.length ? list("keep", kept) : ""}`;
}
writeChoices();
scans.addEventListener("change", writeChoices);
document.querySelector("#choices button").addEventListener("click", (event) => copy(event.target, { "text/plain": choices.value }));

const overlay = document.getElementById("overlay");
const [tick, reason] = overlay.querySelectorAll("input");
const withPictures = () => [...scans.querySelectorAll("[data-picture]")];
let shown = null;

function openOverlay(row) {
  if (!row?.dataset.picture) return;
  shown = row;
  const rows = withPictures();
  overlay.querySelector("img").src = document.getElementById(row.dataset.picture).textContent;
  document.getElementById("overlay-name").textContent = row.dataset.name;
  document.getElementById("overlay-place").textContent = `${rows.indexOf(row) + 1} of ${rows.length}`;
  document.getElementById("overlay-message").textContent = row.lastElementChild.textContent;
  [tick.checked, reason.value] = [tickOf(row).checked, row.dataset.reason ?? ""];
  if (!overlay.open) overlay.showModal();
}
function step(by) {
  const rows = withPictures();
  openOverlay(rows[rows.indexOf(shown) + by]);
}
function choose() {
  [tickOf(shown).checked, shown.dataset.reason] = [tick.checked, reason.value];
  writeChoices();
}
tick.addEventListener("change", choose);
reason.addEventListener("input", () => {
  tick.checked ||= Boolean(reason.value);
  choose();
});
scans.addEventListener("click", (event) => {
  if (!event.target.closest("td")?.querySelector("input")) openOverlay(event.target.closest("tr"));
});
scans.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || event.target.tagName !== "TR") return;
  event.preventDefault(); // or the same key would press the dialog's first button
  openOverlay(event.target);
});
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#scan-']");
  if (link) setTimeout(() => openOverlay(reveal(link.hash))); // once the browser has scrolled to its row
});
overlay.addEventListener("click", (event) => {
  if (event.target.dataset.step) step(Number(event.target.dataset.step));
});
overlay.addEventListener("keydown", (event) => {
  if (event.target === reason || event.ctrlKey || event.metaKey) return;
  if (event.key.toLowerCase() === "x") tick.click();
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by) step(by);
});
