// All that a model was sent at a step, with what is new first.

import { Film } from "./film.js";
import { element, fill } from "./page.js";
import { showPicture } from "./token.js";
import { counted, joined } from "./words.js";

const opened = new Set(); // a section stays open from step to step

export function drawRequest(parent, messages, { game_id }, step) {
  const address = (item) => `api/games/${game_id}/pictures/${item.picture}`;
  const picturesIn = (some) => some.flatMap((message) => message.content).filter((item) => item.picture).length;

  function content(items, { isManual = false } = {}) {
    const drawn = [];
    for (const item of items) {
      if (!item.picture) drawn.push(element("p", { className: "sent" }, item));
      else if (Array.isArray(drawn.at(-1)) && !isManual) drawn.at(-1).push(address(item));
      else drawn.push([address(item)]);
    }
    return drawn.map((each) => (Array.isArray(each) ? pictures(each) : each));
  }

  const past = (message) => [
    element("h3", {}, message.role === "assistant" ? "Its reply" : "It was sent"),
    message.reasoning && element("p", { className: "sent thoughts" }, message.reasoning),
    content(message.content),
  ];

  const earlier = messages.slice(0, -1);
  const instructions = earlier.filter((message) => message.role === "system");
  const history = earlier.filter((message) => message.role !== "system");
  const manual = history[1]?.role === "assistant" ? [] : history.splice(0, 1); // only the manual gets no reply
  const turns = history.filter((message) => message.role === "assistant").length;
  const kept = joined(
    counted(turns, "earlier turn"),
    counted(picturesIn(history), "kept frame"),
    step.turns_dropped && `${counted(step.turns_dropped, "turn")} dropped`,
  );
  fill(
    parent,
    element("h2", {}, "New in this turn"),
    element("div", { className: "new" }, content(messages.at(-1).content)),
    element("h2", {}, "Sent before it, in this order"),
    section("Instructions", "", () => instructions.map((message) => content(message.content))),
    manual.map(({ content: items }) => section("Manual", picturesIn(manual) ? counted(picturesIn(manual), "page picture") : "as text", () => content(items, { isManual: true }))),
    section("History", kept, () => history.map(past)),
  );
}

function pictures(addresses) {
  if (addresses.length > 1) return new Film(addresses, "As sent").element;
  const picture = element("img", { alt: "A picture that was sent", onload: () => (link.href = picture.src) });
  const link = element("a", { target: "_blank", title: "Open it at its full size" }, picture);
  showPicture(picture, addresses[0]);
  return link;
}

// It is drawn only once it is open, since a long game has hundreds of turns.
function section(name, note, draw) {
  const body = element("div");
  const details = element("details", {}, element("summary", {}, element("b", {}, name), " ", note), body);
  details.ontoggle = () => {
    opened[details.open ? "add" : "delete"](name);
    if (details.open && !body.firstChild) fill(body, draw());
  };
  details.open = opened.has(name);
  return details;
}
