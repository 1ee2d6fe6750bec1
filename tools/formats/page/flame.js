/* The flame graph, with its root at the top. Only the rows in sight are in the document. */
import { calleeTree, callerTree } from "./calltree.js";
import { byId, cssPercent, element, hideTooltip, radioGroup, showTooltip } from "./dom.js";
import { formatShare } from "./format.js";
import { data } from "./profile.js";

/**
 * @typedef {import("./calltree.js").Call} Call
 * @typedef {import("./profile.js").Selection} Selection
 * @typedef {import("./search.js").Search} Search
 */

const ROW_PIXELS = 20;
/** Rows drawn from the first in sight; more than charts.css leaves room for. */
const ROWS_DRAWN = 30;
/** Calls with less than this share of the width are left out until a zoom widens them. */
const NARROWEST = 1 / 500;
const NARROWEST_NAMED = 1 / 45;

/** Stands for the frames that outline.c left out of a rare stack. */
const ELIDED = "…";

const DIRECTIONS = [
    { label: "Top down", build: calleeTree },
    { label: "Bottom up", build: callerTree },
];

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
    /** @param {Selection} selection
     * @param {Search} search */
    constructor(selection, search) {
        this.selection = selection;
        this.search = search;
        this.direction = DIRECTIONS[0];
        this.root = this.direction.build(new Float64Array(1));
        this.zoomed = this.root;
        /** Where the keyboard is. */
        this.current = this.root;
        /** The zoom that was asked for, which outlasts a change of view or range.
         * @type {string[]} */
        this.wanted = [];
        /** @type {Call[][]} */
        this.rows = [];
        /** @type {WeakMap<EventTarget, Call>} */
        this.calls = new WeakMap();

        this.element = byId("flame");
        this.radios = radioGroup("directions", DIRECTIONS, direction => this.turn(direction, []));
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
            this.zoom(this.root);
            this.element.focus();
        });
    }

    /** @param {Selection} selection */
    show(selection) {
        this.selection = selection;
        this.root = this.direction.build(selection.own);
        this.settle(this.root.follow(this.wanted));
        this.drawCaption();
    }

    /** @param {Search} search */
    mark(search) {
        this.search = search;
        this.element.classList.toggle("searching", search.text !== "");
        this.draw();
        this.drawCaption();
    }

    drawCaption() {
        const { search, selection: { view, total, own } } = this;
        let text = total.amount > 0 ? "Click a function to zoom in." : "Nothing to show.";
        if (search.text) {
            const amount = search.amountIn(own);
            const share = formatShare(amount, total.amount);
            text = amount > 0
                ? `${view.format(amount)} (${share}) is in stacks that match.`
                : "No stack matches.";
            text += data.elided ? ` The frames that “${ELIDED}” stands for are not searched.` : "";
        }
        byId("flame-text").textContent = text;
    }

    /** @param {typeof DIRECTIONS[0]} direction
     * @param {string[]} path to zoom to */
    turn(direction, path) {
        this.direction = direction;
        this.radios[DIRECTIONS.indexOf(direction)].checked = true;
        this.wanted = path;
        this.show(this.selection);
    }

    /** @param {string} name of a function */
    showCallersOf(name) {
        this.turn(DIRECTIONS[1], [name]);
        this.element.focus({ preventScroll: true });
        byId("stacks").scrollIntoView({ block: "nearest" });
    }

    /** @param {Call} call */
    zoom(call) {
        this.wanted = call.path;
        this.settle(call);
    }

    /** @param {Call} zoomed */
    settle(zoomed) {
        this.zoomed = zoomed;
        this.rows = this.root.amount > 0 ? layOut(zoomed) : [];
        byId("flame-boxes").style.height = `${this.rows.length * ROW_PIXELS}px`;
        byId("zoom-clear").hidden = zoomed === this.root;
        this.moveTo(zoomed);
    }

    /** @param {Call} call */
    moveTo(call) {
        this.current = call;
        const { scrollTop, clientHeight } = this.element;
        const least = (call.depth + 2) * ROW_PIXELS - clientHeight;
        const most = (call.depth - 1) * ROW_PIXELS;
        this.element.scrollTop = Math.min(Math.max(scrollTop, least), most);
        byId("flame-detail").textContent = this.describe(call).filter(Boolean).join(" · ");
        this.draw();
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
        } else if (event.key === "Escape") {
            this.zoom(this.root);
        } else if (event.key in moves && !event.altKey) {
            this.moveTo(moves[event.key] || current);
        } else {
            return;
        }
        event.preventDefault();
    }

    /** @param {Call} call */
    describe(call) {
        const share = formatShare(call.amount, this.root.amount);
        const amount = `${this.selection.view.format(call.amount)} (${share})`;
        return [call.name === ELIDED ? "Rare callers, left out" : call.name, amount, call.source];
    }

    /** @param {Call} call */
    makeBox(call) {
        const above = call.depth < this.zoomed.depth;
        const left = above ? 0 : (call.offset - this.zoomed.offset) / this.zoomed.amount;
        const width = above ? 1 : call.amount / this.zoomed.amount;

        const box = element("div", "box", width >= NARROWEST_NAMED ? call.name : "");
        box.classList.toggle("above", above);
        box.classList.toggle("current", call === this.current);
        box.classList.toggle("plain", call === this.root || call.name === ELIDED);
        box.classList.toggle("match", call !== this.root && this.search.matches(call));
        box.style.cssText = `left: ${cssPercent(left)}; width: ${cssPercent(width)};
            top: ${call.depth * ROW_PIXELS}px; height: ${ROW_PIXELS}px; --hue: ${hueOf(call)}`;
        this.calls.set(box, call);
        return box;
    }

    draw() {
        const first = Math.max(Math.floor(this.element.scrollTop / ROW_PIXELS) - 3, 0);
        const calls = this.rows.slice(first, first + ROWS_DRAWN).flat();
        byId("flame-boxes").replaceChildren(...calls.map(call => this.makeBox(call)));
    }
}
