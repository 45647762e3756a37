import * as game from "./game.js";
import * as list from "./list.js";
import { address, byId, complain } from "./page.js";

const view = () => (address().game ? game : list);

async function route() {
  complain("");
  byId("list").hidden = view() !== list;
  if (view() === list) byId("game").hidden = true;
  await view().show().catch((error) => complain(error.message));
}

addEventListener("hashchange", route);
addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("select") || (event.target.matches("input") && event.key !== "ArrowDown");
  const action = view().keys[event.key];
  if (action && !isTyping && !(event.ctrlKey || event.metaKey || event.altKey)) {
    event.preventDefault();
    action();
  }
});
route();
