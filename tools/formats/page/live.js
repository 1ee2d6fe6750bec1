/* Keeps the page of memgc serve up to date. */
import { byId } from "./dom.js";

const LEAST_WAIT_MS = 2000;
/** The wait is this many times what an update took, which leaves the server and the page idle. */
const IDLE_FACTOR = 5;
const TIMEOUT_MS = 120000;

/** @param {(text: string) => void} onData is given the new data, when there is any */
export function keepUpdating(onData) {
    const status = byId("live");
    let version = "";
    let paused = false;
    let pressed = false;
    let fault = "";

    function showStatus() {
        status.textContent = paused ? "Paused" : fault ? `Not updating: ${fault}` : "Live";
        status.className = paused || fault ? "" : "on";
        status.title = paused ? "Resume updates" : "Pause updates";
    }

    async function update() {
        const controller = new AbortController();
        const timer = setTimeout(() => controller.abort(), TIMEOUT_MS);
        try {
            const response = await fetch("data", { cache: "no-cache", signal: controller.signal });
            fault = response.ok ? "" : `status ${response.status}`;
            const text = await response.text();
            const latest = response.headers.get("ETag") || text;
            // A redraw between a press and its release would swallow the click.
            if (response.ok && latest !== version && !paused && !pressed) {
                onData(text);
                version = latest;
            }
        } catch (error) {
            fault = "no answer";
        }
        clearTimeout(timer);
        showStatus();
    }

    async function poll() {
        const began = performance.now();
        if (!paused && !document.hidden) {
            await update();
        }
        setTimeout(poll, Math.max(LEAST_WAIT_MS, IDLE_FACTOR * (performance.now() - began)));
    }

    addEventListener("pointerdown", () => (pressed = true));
    for (const type of ["pointerup", "pointercancel", "pointermove"]) {
        addEventListener(type, event =>
            (pressed = /** @type {PointerEvent} */ (event).buttons > 0));
    }
    status.addEventListener("click", () => {
        paused = !paused;
        showStatus();
    });
    status.hidden = false;
    showStatus();
    setTimeout(poll, LEAST_WAIT_MS);
}
