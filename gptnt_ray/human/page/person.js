// The server holds the game. The page draws whatever it was last sent, and asks for one thing at a time.

import { complain } from "./viewer/page.js";

export const person = { number: 0, game: null };

export const may = (kind) => Boolean(person.game?.is_open && !person.is_closed && person.game.kinds.includes(kind));

let lastPost = Promise.resolve();

// Posts go in order, since in real time a release may closely follow its hold.
export function post(path, body) {
  const address = `api/games/${person.number}/${path}`;
  return (lastPost = lastPost.then(async () => {
    const response = await fetch(address, { method: "POST", body: JSON.stringify(body) }).catch(() => null);
    // 409 is a second click on a turn that is already spent, which the page is about to show.
    if (response && !response.ok && response.status !== 409) complain(await response.text());
    return Boolean(response?.ok);
  }));
}

export const command = (what = {}) => post("command", { turn: person.game.turn, ...what });

export function follow(draw) {
  const changes = new EventSource("api/changes");
  changes.onerror = () => complain("The run does not answer. If it has stopped, run it again and open its new address.");
  changes.onopen = () => complain(null);
  changes.onmessage = ({ data }) => {
    Object.assign(person, JSON.parse(data));
    if (person.is_closed) changes.close();
    draw();
  };
}
