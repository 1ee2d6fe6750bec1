/* The flame graph, with its root at the top. Only the rows in sight are in the document. */
import { Call } from "./calltree.js";
import { RadioGroup, byId, cssPercent, element, hideTooltip, showTooltip } from "./dom.js";
import { formatChange, formatShare } from "./format.js";
import { ELIDED, VIEWS, frames } from "./profile.js";
import { change, state, widenedZoom } from "./state.js";

/**
 * @typedef {import("./calltree.js").Totals} Totals
 * @typedef {import("./search.js").Search} Search
 */

const ROW_PIXELS = 20;
/** Rows drawn from the first in sight; more than charts.css leaves room for. */
const ROWS_DRAWN = 30;
/** Calls with less than this share of the width are left out until a zoom widens them. */
const NARROWEST = 1 / 500;
const NARROWEST_NAMED = 1 / 45;
const NARROWEST_WITH_LINES = 1 / 10;

const DIRECTIONS = [{ name: "", label: "Top down" }, { name: "up", label: "Bottom up" }];
const NO_ZOOM = { focus: "", line: "", zoom: "" };

/** A warm hue that a function keeps wherever it appears.
 * @param {Call} call */
function hueOf(call) {
    let hash = 0;
    for (const character of call.name) {
        hash = (hash * 31 + character.charCodeAt(0)) % 9973;
    }
    return 6 + (hash % 42);
}

/** The calls to show in each row: the zoomed one, those above it, and those below it that are wide
 * enough.
 * @param {Call} zoomed */
function layOut(zoomed) {
    /** @type {Call[][]} */
    const rows = [];
    for (let call = zoomed.parent; call; call = call.parent) {
        rows.push([call]);
    }
    rows.reverse();
    for (let row = [zoomed]; row.length > 0;) {
        rows.push(row);
        row = row.flatMap(call => call.children)
            .filter(call => call.amount >= NARROWEST * zoomed.amount);
    }
    return rows;
}

export class Flame {
    constructor() {
        this.view = VIEWS[0];
        this.isDifference = false;
        /** The ids of the functions that a search has found.
         * @type {Set<string>} */
        this.matches = new Set();
        this.root = new Call(undefined, { id: "", name: "", file: "" }, () => []);
        this.zoomed = this.root;
        /** Where the keyboard is. */
        this.current = this.root;
        /** The part of the state that was last drawn. While it lasts, so does the scrolling. */
        this.shape = "";
        /** @type {Call[][]} */
        this.rows = [];
        /** @type {WeakMap<EventTarget, Call>} */
        this.calls = new WeakMap();

        this.element = byId("flame");
        this.directions = new RadioGroup("directions", direction =>
            change({ direction, ...widenedZoom(), line: "" }));
        this.listen();
    }

    listen() {
        this.element.addEventListener("scroll", () => this.draw());
        this.element.addEventListener("keydown", event => this.press(event));
        this.element.addEventListener("pointerleave", hideTooltip);
        this.element.addEventListener("pointermove", event => {
            const call = event.target && this.calls.get(event.target);
            if (call) {
                showTooltip(event, this.describe(call));
            } else {
                hideTooltip();
            }
        });
        this.element.addEventListener("click", event => {
            const call = event.target && this.calls.get(event.target);
            if (call) {
                this.zoom(call);
            }
        });
        byId("zoom-clear").addEventListener("click", () => {
            change(NO_ZOOM);
            this.element.focus({ preventScroll: true });
        });
    }

    /** @param {Totals} totals
     * @param {Search} search */
    show(totals, search) {
        const { view, base } = totals.selection.choice;
        Object.assign(this, { view, isDifference: !!base, matches: search.ids });
        this.element.classList.toggle("searching", search.text !== "");
        this.directions.show(DIRECTIONS, state.direction === "up" ? "up" : "");

        const path = [state.focus, ...state.zoom.split(".")].filter(Boolean);
        this.root = totals.tree(state);
        const zoomed = this.root.follow(path);
        this.zoomed = zoomed || this.root;
        this.rows = zoomed && zoomed.amount > 0 ? layOut(zoomed) : [];
        byId("flame-boxes").style.height = `${this.rows.length * ROW_PIXELS}px`;
        byId("zoom-clear").hidden = path.length === 0;
        byId("flame-text").textContent = this.caption(path);

        const shape = [state.direction, state.line, ...path].join();
        const kept = shape === this.shape && this.root.follow(this.current.path);
        this.shape = shape;
        if (kept && (this.rows[kept.depth] || []).includes(kept)) {
            this.mark(kept);
        } else {
            this.moveTo(this.zoomed);
        }
    }

    /** @param {string[]} path */
    caption(path) {
        if (this.rows.length === 0) {
            const wanted = frames.find(frame => frame.id === path[path.length - 1]);
            return path.length > 0
                ? `Nothing here for ${wanted ? wanted.name : "that function"}.`
                : "Nothing to show.";
        }
        const colours = this.isDifference ? " Red grew, blue shrank; a width is both ranges." : "";
        if (!state.focus) {
            return `Click a function to zoom in.${colours}`;
        }
        const what = state.direction === "up" ? "Callers" : "Callees";
        return (state.direction === "up" && state.line
            ? `${what} of one site.`
            : `${what} of one function, over all its occurrences.`) + colours;
    }

    /** @param {Call} call */
    zoom(call) {
        change(call.parent ? { zoom: call.path.slice(state.focus ? 1 : 0).join(".") } : NO_ZOOM);
    }

    /** @param {Call} call */
    mark(call) {
        this.current = call;
        byId("flame-detail").textContent =
            this.rows.length > 0 ? this.describe(call).filter(Boolean).join(" · ") : "";
        this.draw();
    }

    /** @param {Call} call */
    moveTo(call) {
        const { scrollTop, clientHeight } = this.element;
        const least = (call.depth + 2) * ROW_PIXELS - clientHeight;
        const most = (call.depth - 1) * ROW_PIXELS;
        this.element.scrollTop = Math.min(Math.max(scrollTop, least), most);
        this.mark(call);
    }

    /** @param {KeyboardEvent} event */
    press(event) {
        const { current, rows } = this;
        const row = rows[current.depth] || [];
        /** @type {Record<string, Call | undefined>} */
        const moves = {
            ArrowLeft: row[row.indexOf(current) - 1],
            ArrowRight: row[row.indexOf(current) + 1],
            ArrowUp: current.parent,
            ArrowDown: (rows[current.depth + 1] || []).find(call => call.parent === current),
            Home: this.root,
            End: (rows[rows.length - 1] || [])[0],
        };
        if (event.key === "Enter" || event.key === " ") {
            this.zoom(current);
        } else if (event.key === "Escape" && (state.focus || state.zoom)) {
            change(NO_ZOOM);
        } else if (event.key in moves && !event.altKey) {
            this.moveTo(moves[event.key] || current);
        } else {
            return;
        }
        event.preventDefault();
    }

    /** @param {Call} call */
    describe(call) {
        const { format } = this.view;
        const [before, after] = [-1, 1].map(sign => (call.amount + sign * call.change) / 2);
        const amount = this.isDifference
            ? `${formatChange(format)(call.change)} (${format(before)} to ${format(after)})`
            : `${format(call.amount)} (${formatShare(call.amount, this.root.amount)})`;
        const name = call.name === ELIDED ? "Rare callers, left out" : call.name;
        return [name, amount, call.file + call.lines];
    }

    /** @param {Call} call */
    makeBox(call) {
        const above = call.depth < this.zoomed.depth;
        const left = above ? 0 : (call.offset - this.zoomed.offset) / this.zoomed.amount;
        const width = above ? 1 : call.amount / this.zoomed.amount;

        const label = element("span", "place",
            element("span", "cut", width >= NARROWEST_NAMED ? call.name : ""));
        label.dataset.lines = width >= NARROWEST_WITH_LINES ? call.lines : "";
        const box = element("div", "box", label);
        box.classList.toggle("above", above);
        box.classList.toggle("current", call === this.current);
        box.classList.toggle("plain", call === this.root || call.name === ELIDED);
        box.classList.toggle("match", this.matches.has(call.id));
        box.style.cssText = `left: ${cssPercent(left)}; width: ${cssPercent(width)};
            top: ${call.depth * ROW_PIXELS}px; height: ${ROW_PIXELS}px; --hue: ${hueOf(call)}`;
        if (this.isDifference) {
            box.style.setProperty("--hue", call.change > 0 ? "4" : "214");
            box.style.setProperty("--box-saturation",
                cssPercent(Math.sqrt(Math.abs(call.change) / call.amount)));
        }
        this.calls.set(box, call);
        return box;
    }

    draw() {
        const first = Math.max(Math.floor(this.element.scrollTop / ROW_PIXELS) - 3, 0);
        const calls = this.rows.slice(first, first + ROWS_DRAWN).flat();
        byId("flame-boxes").replaceChildren(...calls.map(call => this.makeBox(call)));
    }
}
