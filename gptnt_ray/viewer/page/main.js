import * as game from "./game.js";
import * as list from "./list.js";
import { byId, complain } from "./page.js";
import { address } from "./server.js";

const view = () => (address().game ? game : list);
let latest = 0;
let routed; // the address that the page was last drawn for
let keysPressed = Promise.resolve();
let poll;

// A view's `show` is given a check that the address has not changed since, and says how long to wait before the next.
async function route() {
  clearTimeout(poll);
  const number = ++latest;
  routed = location.hash;
  const isLatest = () => number === latest && location.hash === routed;
  byId("list").hidden = view() !== list;
  if (view() === list) byId("game").hidden = true;
  const began = performance.now();
  let [wait, problem] = [1000, ""];
  try {
    wait = await view().show(isLatest);
  } catch (error) {
    problem = error.message;
  }
  if (!isLatest()) return;
  complain(problem);
  // A large run is asked less often, since the viewer may share its driver's machine.
  poll = setTimeout(route, wait && Math.max(wait, Math.min(5000, 10 * (performance.now() - began))));
}

// A key that opens another game or the list is seen through, before the next key acts.
async function press(key) {
  const { game } = address();
  view().keys[key]?.();
  if (address().game !== game) await route();
}

addEventListener("hashchange", () => location.hash === routed || route());
addEventListener("keydown", (event) => {
  const { target, key } = event;
  const isTyping = target.matches("select") || (target.type === "search" && key !== "ArrowDown");
  const isSliding = target.type === "range" && key.startsWith("Arrow");
  if (key in view().keys && !(isTyping || isSliding || event.ctrlKey || event.metaKey || event.altKey)) {
    event.preventDefault();
    keysPressed = keysPressed.then(() => press(key));
  }
});
route();
