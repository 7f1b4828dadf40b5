// Keeps the reader's place on a page that they leave by a link, for when they come back.

const main = document.getElementById("page");

history.scrollRestoration = "manual";

// Enter on a link is a click too.
addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='#']");
  if (!link) return;
  const place = { scrollY, href: link.getAttribute("href"), top: link.getBoundingClientRect().top, inPage: main.contains(link) };
  history.replaceState({ ...history.state, place }, "");
});

/** Scrolls and moves the focus once a page is drawn. If it is the same page with other choices, the reader stays where they are. */
export function takePlace(samePage) {
  const place = history.state?.place;
  const link = place?.inPage && main.querySelector(`a[href="${CSS.escape(place.href)}"]`);
  if (link) {
    // The link is followed, and not the scroll position, since a list may have gained rows above it.
    scrollBy(0, link.getBoundingClientRect().top - place.top);
    link.focus({ preventScroll: true });
    return;
  }
  if (place || !samePage) scrollTo(0, place?.scrollY ?? 0);
  if (!samePage || !main.contains(document.activeElement)) (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
}
