// Tables and folded sections, on a narrow screen and on paper.

/** A table that is too wide gives each row a block, in which every cell has its heading. */
function fitTable(holder) {
  if (!holder.checkVisibility()) return;
  holder.classList.remove("stacked");
  if (holder.scrollWidth <= holder.clientWidth) return;
  const headings = [...holder.querySelectorAll("th")].map((heading) => heading.textContent);
  for (const cell of holder.querySelectorAll("td")) cell.dataset.heading = headings[cell.cellIndex] ?? "";
  holder.classList.add("stacked");
}

const fitTables = (within = document) => within.querySelectorAll(".table").forEach(fitTable);

/** Opens the folded sections, and gives a function that folds them again. */
function unfoldAll() {
  const folded = document.querySelectorAll("details:not([open])");
  for (const section of folded) section.open = true;
  return () => folded.forEach((section) => (section.open = false));
}
