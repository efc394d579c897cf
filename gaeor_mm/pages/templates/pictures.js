// A click on a picture enlarges it, together with those that it is to be compared with.

const enlarged = document.querySelector("dialog");

addEventListener("click", ({ target }) => {
  if (enlarged.contains(target)) return enlarged.close();
  const figure = target.closest(".enlarge")?.parentElement;
  if (!figure) return;
  const figures = figure.closest(".compared")?.children ?? [figure];
  enlarged.lastChild.replaceChildren(...Array.from(figures, (own) => own.cloneNode(true)));
  enlarged.showModal();
});
