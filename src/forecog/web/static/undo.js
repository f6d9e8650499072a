// Ways back to what was typed and then put away. They last only as long as the page, which stores nothing.

import { button, byId, fill, html } from "./dom.js";

const offers = [];

/** Offer to call `restore`. Earlier offers come back in turn as later ones are taken. */
export function offerUndo(message, restore) {
  offers.push({ message, restore });
  draw();
}

function undo() {
  offers.pop().restore();
  draw();
}

function draw() {
  const latest = offers.at(-1);
  fill(byId("undo"), latest && [html("span", {}, latest.message), button("Undo", undo)]);
}
