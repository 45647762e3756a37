// Names and figures, as a person would write them.

export const ROLES = { defuser: "Defuser", expert: "Expert" };

export const number = (value) => value.toLocaleString("en");

export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

export const dollars = (usd) => `$${usd.toFixed(usd > 0 && usd < 0.1 ? 4 : 2)}`;

export const seconds = (value) => `${value.toFixed(1)} s`;

export const figure = (value) => value.toLocaleString("en", Math.abs(value) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 });

// A measure's value, or why a finished game has none.
export const measured = ({ value, no_value }) => (value == null ? no_value && spaced(no_value) : figure(value));

export const joined = (...parts) => parts.filter(Boolean).join(" · ");

export const spaced = (name) => name.replace(/([a-z])([A-Z])/g, "$1 $2").replaceAll("_", " ");

export function timer(state) {
  const left = Math.max(0, state.timerModule.secondsRemaining);
  const two = (value) => String(Math.floor(value)).padStart(2, "0");
  return left >= 60 ? `${two(left / 60)}:${two(left % 60)}` : `${two(left)}.${two((left * 100 + 1e-6) % 100)}`;
}
