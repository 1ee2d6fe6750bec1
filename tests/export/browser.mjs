/* Drives headless Chromium through the DevTools protocol, on a pipe. */
import { spawn } from "node:child_process";
import { once } from "node:events";
import { pathToFileURL } from "node:url";

const FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    "--disable-gpu",
    "--no-first-run",
    "--disable-smooth-scrolling",
    // These keep it off the network.
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
];

/** The virtual codes of the keys that type nothing.
 * @type {Record<string, number>} */
const KEY_CODES = {
    Tab: 9, Enter: 13, Escape: 27, PageUp: 33, PageDown: 34, End: 35, Home: 36,
    ArrowLeft: 37, ArrowUp: 38, ArrowRight: 39, ArrowDown: 40,
};

/** @typedef {{x: number, y: number}} Position */

export class Browser {
    /** @param {string} program
     * @param {string} profile an empty folder */
    constructor(program, profile) {
        const asRoot = process.getuid() === 0 ? ["--no-sandbox"] : [];
        this.process = spawn(program, [...FLAGS, ...asRoot, `--user-data-dir=${profile}`], {
            stdio: ["ignore", "ignore", "inherit", "pipe", "pipe"],
        });
        this.exited = once(this.process, "exit");
        this.lastId = 0;
        /** Who waits for a reply, by its id, or for an event, by its name.
         * @type {Map<number | string, (message: any) => void>} */
        this.waiting = new Map();
        /** @type {string | undefined} */
        this.sessionId = undefined;
        /** The page's exceptions, logged errors and requests for anything but itself and its data.
         * @type {string[]} */
        this.faults = [];

        let pending = "";
        this.process.stdio[4].setEncoding("utf8").on("data", text => {
            const messages = (pending + text).split("\0");
            pending = messages.pop() || "";
            messages.forEach(message => this.receive(JSON.parse(message)));
        });
    }

    /** @param {{id?: number, method: string, params: any}} message */
    receive(message) {
        const { id, method, params } = message;
        if (method === "Runtime.exceptionThrown") {
            this.faults.push(params.exceptionDetails.exception.description);
        } else if (method === "Log.entryAdded") {
            this.faults.push(params.entry.text);
        } else if (method === "Network.requestWillBeSent" && params.type !== "Document" &&
            !/^(data:|http:\/\/127\.0\.0\.1:\d+\/data$)/.test(params.request.url)) {
            this.faults.push(`a request for ${params.request.url}`);
        }
        const waiter = this.waiting.get(id || method);
        this.waiting.delete(id || method);
        if (waiter) {
            waiter(message);
        }
    }

    /** @param {number | string} key
     * @returns {Promise<any>} */
    waitFor(key) {
        const died = this.exited.then(() => ({ error: { message: "the browser has exited" } }));
        return Promise.race([new Promise(resolve => this.waiting.set(key, resolve)), died]);
    }

    /** @param {string} method */
    async send(method, params = {}) {
        const message = { id: ++this.lastId, sessionId: this.sessionId, method, params };
        this.process.stdio[3].write(`${JSON.stringify(message)}\0`);
        const { result, error } = await this.waitFor(message.id);
        if (error) {
            throw new Error(`${method}: ${error.message}`);
        }
        return result;
    }

    async attach() {
        const { targetId } = await this.send("Target.createTarget", { url: "about:blank" });
        const target = await this.send("Target.attachToTarget", { targetId, flatten: true });
        this.sessionId = target.sessionId;
        for (const domain of ["Page", "Runtime", "Log", "Network"]) {
            await this.send(`${domain}.enable`);
        }
    }

    async close() {
        this.sessionId = undefined;
        await this.send("Browser.close").catch(() => undefined);
        await this.exited;
    }

    /** @param {string} path or a URL */
    async open(path, { width = 1280, height = 1000, theme = "light", scale = 1 } = {}) {
        await this.send("Emulation.setDeviceMetricsOverride",
            { width, height, deviceScaleFactor: scale, mobile: false });
        await this.send("Emulation.setEmulatedMedia",
            { features: [{ name: "prefers-color-scheme", value: theme }] });
        await this.load("Page.navigate",
            { url: path.includes("://") ? path : pathToFileURL(path).href });
    }

    /** @param {string} method that loads a page */
    async load(method, params = {}) {
        const loaded = this.waitFor("Page.loadEventFired");
        await this.send(method, params);
        await loaded;
    }

    back() {
        return this.evaluate(() => new Promise(resolve => {
            addEventListener("popstate", () => resolve(true), { once: true });
            history.back();
        }));
    }

    /** Calls a function inside the page.
     * @template Result
     * @template {unknown[]} Arguments
     * @param {(...args: Arguments) => Result} action
     * @param {Arguments} args
     * @returns {Promise<Result>} */
    async evaluate(action, ...args) {
        const { result, exceptionDetails } = await this.send("Runtime.evaluate", {
            expression: `(${action})(...${JSON.stringify(args)})`,
            returnByValue: true,
            awaitPromise: true,
        });
        if (exceptionDetails) {
            throw new Error(exceptionDetails.exception.description);
        }
        return result.value;
    }

    /** The text of each element that a selector finds and that is displayed.
     * @param {string} selector */
    texts(selector) {
        return this.evaluate(query => [...document.querySelectorAll(query)]
            .filter(found => found.getClientRects().length > 0)
            .map(found => found.textContent || ""), selector);
    }

    /** Scrolls to an element, and returns a point some way across it.
     * @param {string} selector
     * @param {{text?: string, across?: number}} which
     * @returns {Promise<Position>} */
    locate(selector, { text = "", across = 0.5 } = {}) {
        return this.evaluate((query, wanted, fraction) => {
            const found = [...document.querySelectorAll(query)]
                .find(other => !wanted || other.textContent === wanted);
            if (!found) {
                throw new Error(`the page has no ${query} ${wanted}`);
            }
            found.scrollIntoView({ block: "nearest" });
            const { left, top, width, height } = found.getBoundingClientRect();
            return { x: left + fraction * width, y: top + height / 2 };
        }, selector, text, across);
    }

    /** Scrolling is reported with the next frame, and hides tooltips. */
    settle() {
        return this.evaluate(() => new Promise(resolve =>
            requestAnimationFrame(() => requestAnimationFrame(resolve))));
    }

    /** @param {Position} position */
    async hover(position) {
        await this.settle();
        return this.send("Input.dispatchMouseEvent", { type: "mouseMoved", ...position });
    }

    /** @param {Position} from
     * @param {Position} to */
    async drag(from, to) {
        const left = { button: "left", clickCount: 1 };
        await this.send("Input.dispatchMouseEvent", { type: "mousePressed", ...from, ...left });
        if (to !== from) {
            await this.send("Input.dispatchMouseEvent", { type: "mouseMoved", ...to, ...left });
        }
        await this.send("Input.dispatchMouseEvent", { type: "mouseReleased", ...to, ...left });
    }

    /** @param {string} selector
     * @param {string} [text] */
    async click(selector, text) {
        const position = await this.locate(selector, { text });
        await this.drag(position, position);
    }

    /** @param {...string} keys characters, or names such as "Tab" */
    async press(...keys) {
        for (const key of keys) {
            const text = key === "Enter" ? "\r" : key in KEY_CODES ? undefined : key;
            const event = { key, windowsVirtualKeyCode: KEY_CODES[key] };
            await this.send("Input.dispatchKeyEvent", { type: "keyDown", text, ...event });
            await this.send("Input.dispatchKeyEvent", { type: "keyUp", ...event });
        }
    }
}
