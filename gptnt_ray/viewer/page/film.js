// One or more frames in one place, which can be played or stepped through.

import { element, fill } from "./page.js";
import { showPicture } from "./token.js";

const FRAME_MS = 250;

export class Film {
  #frames;
  #caption;
  #timer;

  // `click` is a point, in shares of the frame, to draw a ring around.
  constructor(frames, caption, click) {
    [this.#frames, this.#caption] = [frames, caption];
    const failed = element("p", { className: "failed", hidden: true }, "This picture cannot be read from the run folder.");
    const showFailure = (event) => (failed.hidden = event.type === "load");
    this.picture = element("img", { alt: caption, onload: showFailure, onerror: showFailure });
    const ring = click && element("i", { className: "ring" });
    if (ring) Object.assign(ring.style, { left: `${100 * click.x}%`, top: `${100 * click.y}%` });
    this.label = element("figcaption");
    this.slider = element("input", { type: "range", max: frames.length - 1, ariaLabel: "Frame", oninput: () => this.step(0) });
    this.playing = element("button", { onclick: () => this.toggle() }, "Play");
    const by = (count, ariaLabel, text) => element("button", { ariaLabel, onclick: () => this.step(count) }, text);
    const controls = element("nav", {}, this.playing, by(-1, "Previous frame", "‹"), this.slider, by(1, "Next frame", "›"));
    const framed = element("div", { className: "framed" }, this.picture, ring);
    this.element = element("figure", {}, framed, failed, frames.length > 1 && controls, this.label);
    this.#show(frames.length - 1);
  }

  step(count) {
    if (this.#timer) this.toggle();
    this.#show(this.slider.valueAsNumber + count);
  }

  toggle() {
    const advance = () => (this.element.isConnected ? this.#show(this.slider.valueAsNumber + 1) : this.toggle());
    this.#timer = this.#timer ? clearInterval(this.#timer) : setInterval(advance, FRAME_MS);
    fill(this.playing, this.#timer ? "Hold" : "Play");
  }

  #show(wanted) {
    const count = this.#frames.length;
    const index = (wanted + count) % count;
    this.slider.value = index;
    showPicture(this.picture, this.#frames[index]);
    fill(this.label, this.#caption, count > 1 && `: frame ${index + 1} of ${count}`);
  }
}
