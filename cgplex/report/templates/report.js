const choosers = document.querySelectorAll("[data-row]");

function choose(row) {
  for (const chooser of choosers) chooser.setAttribute("aria-pressed", chooser.dataset.row === row);
  for (const panel of document.querySelectorAll(".panel")) panel.hidden = panel.id !== `row-${row}`;
}

for (const chooser of choosers) chooser.addEventListener("click", () => choose(chooser.dataset.row));
