// What every page does: it follows links into folds, and unfolds everything for print.

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const byId = (id) => document.getElementById(id);

function unfold(target) {
  for (let fold = target?.closest("details"); fold; fold = fold.parentElement.closest("details")) {
    fold.open = true;
  }
}

addEventListener("beforeprint", () => {
  const folded = all("details:not([open])");
  for (const fold of folded) fold.open = true;
  document.documentElement.classList.add("printing");
  const restore = () => {
    for (const fold of folded) fold.open = false;
    document.documentElement.classList.remove("printing");
  };
  addEventListener("afterprint", restore, { once: true });
});
