// How the run stands: its games, its cost and its endpoints.

import { badge, byId, element, fill, update } from "./page.js";
import { counted, dollars, joined, number, spaced } from "./words.js";

const ALWAYS = ["finished", "running", "paused", "failed", "not_begun"];

export function drawRun(run) {
  fill(byId("standing"), run ? standing(run) : "There is no run here yet. This page will follow it once it begins.");
  update(byId("tallies"), run && tallies(run), () => run && tallies(run).map(tally));
  update(byId("endpoints"), run && [run.endpoints, run.replicas, run.stopped], () => run && endpoints(run));
}

function standing({ is_running, planned, counts, seconds_left, earlier, unpriced }) {
  const owed = planned - (counts.finished ?? 0) - (counts.unread ?? 0);
  const idle = owed ? `No run is going on, and ${counted(owed, "game")} ${owed === 1 ? "is" : "are"} owed` : "The run is over";
  return joined(
    is_running ? "The run is going on" : idle,
    seconds_left && `about ${Math.ceil(seconds_left / 60)} min left`,
    earlier && `${counted(earlier, "more game")} from earlier runs`,
    unpriced && `the cost of ${counted(unpriced, "game")} is not known`,
  );
}

function tallies({ planned, counts, spent_usd, budget_usd, unpriced }) {
  const states = [...new Set([...ALWAYS, ...Object.keys(counts)])];
  const spent = spent_usd || !unpriced ? `${unpriced ? "≥ " : ""}${dollars(spent_usd)}` : "?";
  return [
    ["planned", number(planned)],
    ...states.map((state) => [spaced(state), number(counts[state] ?? 0)]),
    [budget_usd == null ? "spent" : `spent of ${dollars(budget_usd)}`, spent],
  ];
}

const tally = ([name, value]) => element("div", {}, element("dd", {}, value), " ", element("dt", {}, name));

function endpoints({ endpoints = [], replicas = {}, stopped }) {
  const line = (name, state, text) => element("li", {}, element("b", {}, name), " ", state, " ", text);
  const isStopped = (each) => each.name.split(", ").every((name) => name in stopped);
  return [
    Object.entries(stopped).map(([name, reason]) => line(name, badge("failed", "stopped"), reason)),
    endpoints.filter((each) => !isStopped(each)).map((each) => line(each.name, stateOf(each), figures(each))),
    Object.entries(replicas).map(([name, all]) => all.map((status, index) => line(`${name}, replica ${index + 1}`, null, status))),
  ];
}

function stateOf({ fault, in_flight, waiting, answered }) {
  if (fault) return badge("failed", "failing");
  if (waiting) return badge("paused", "at its limit");
  if (!in_flight) return badge("idle");
  return badge("running", answered ? "answering" : "asked");
}

function figures({ fault, in_flight, waiting, limit, answered, rate_limits, other_faults }) {
  return joined(
    `${counted(in_flight, "call")} in flight`,
    waiting && `${number(waiting)} waiting`,
    limit && `limit ${number(limit)}`,
    `${number(answered)} answered`,
    rate_limits && counted(rate_limits, "rate limit"),
    other_faults && counted(other_faults, "fault"),
    fault,
  );
}
