// Calls to hubbub. A question is asked until it is answered, and a command is sent once.

import { showOutage, tell } from "./panels.js";

const RETRY_MS = 300;
const PATIENCE_MS = 15000; // hubbub itself gives up sooner.
const [OK, REFUSED, HELD, BUSY] = [200, 400, 409, 503];
const SILENT = "hubbub does not answer. Trying again…\nIf it has stopped, see its terminal.";
let shownRun;

export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** The status, which is 0 if no answer came, and the answer. */
async function call(body) {
  try {
    const response = await fetch("call", { method: "POST", body: JSON.stringify(body), signal: AbortSignal.timeout(PATIENCE_MS) });
    const [answer, run] = [await response.json(), response.headers.get("Hubbub-Run")];
    if (run !== (shownRun ??= run)) await new Promise(() => location.reload());
    return [response.status, answer];
  } catch {
    return [0, { error: "hubbub did not answer, so that may not have been done." }];
  }
}

/** The run may be busy, as while boards are prepared; or be held between two runs; or be out of reach for a while. */
export async function ask(body) {
  for (;;) {
    const [status, answer] = await call(body);
    if (status === OK) {
      showOutage("");
      return answer;
    }
    if (status !== BUSY) showOutage(status === HELD || status === REFUSED ? answer.error : SILENT);
    await sleep(RETRY_MS);
  }
}

export async function command(body) {
  tell((await call(body))[1].error ?? "");
}
