// Ways back to what was typed and then put away. They last only as long as the page, which stores nothing.

import { button, byId, fill, html } from "./dom.js";

/** Undo takes the last. */
const offers = [];
let isUndoing = false;

/** Offer to call `restore`. What Undo itself puts away waits behind all the rest, so that each comes back in turn. */
export function offerUndo(message, restore) {
  offers.splice(isUndoing ? 0 : offers.length, 0, { message, restore });
  draw();
}

export const canUndo = () => offers.length > 0;

function undo() {
  isUndoing = true;
  offers.pop().restore();
  isUndoing = false;
  draw();
  (byId("undo").querySelector("button") ?? byId("tabs").querySelector("[aria-selected=true]")).focus();
}

function draw() {
  const next = offers.at(-1);
  const others = offers.length > 1 && ` Undo again for ${offers.length - 1} more.`;
  fill(byId("undo"), next && [html("span", {}, next.message, others), button("Undo", undo)]);
}
