/* Choosing a range of the timeline, with the pointer or with two sliders. */
import { byId, cssPercent } from "./dom.js";
import { formatTime, plural } from "./format.js";
import { data, isWholeRun, rangeText, sliceTime, sumPauses } from "./profile.js";
import { change, endGesture, state } from "./state.js";

/** @typedef {import("./profile.js").Range} Range */

/** @type {("from" | "to")[]} */
const ENDS = ["from", "to"];

/** @param {Range} range */
function spanOf(range) {
    return range.from < range.to
        ? `${formatTime(sliceTime(range.from))} to ${formatTime(sliceTime(range.to))}`
        : "a time that the trace does not hold";
}

/** @param {import("./profile.js").Choice} choice */
function describeRange({ range, base }) {
    if (base) {
        return state.range === state.base
            ? `The baseline is ${spanOf(base)}. Drag across another range.`
            : `${spanOf(range)}, less the baseline of ${spanOf(base)}`;
    }
    if (isWholeRun(range)) {
        return "Drag across the chart to look at part of the run.";
    }
    const span = spanOf(range);
    const { count, total, longest } = sumPauses(range.from * data.slice, range.to * data.slice);
    if (count === 0) {
        return span;
    }
    const times = `${formatTime(total)} in all, longest ${formatTime(longest)}`;
    return `${span} · ${plural(count, "pause")}, ${times}`;
}

export class Brush {
    constructor() {
        /** @type {Range} */
        this.range = { from: 0, to: 0 };
        this.element = byId("brush");
        /** The end of the range that stays put during a drag.
         * @type {number | undefined} */
        this.anchor = undefined;

        this.element.addEventListener("pointerdown", event => this.beginDrag(event));
        this.element.addEventListener("pointermove", event => this.drag(event));
        this.element.addEventListener("lostpointercapture", () => {
            this.anchor = undefined;
            endGesture();
        });
        for (const end of ENDS) {
            byId(`range-${end}`).addEventListener("keydown", event => this.press(end, event));
            byId(`range-${end}`).addEventListener("blur", endGesture);
        }
        byId("range-clear").addEventListener("click", () => {
            change({ range: "", base: "" });
            byId("range-from").focus();
        });
        byId("range-compare").addEventListener("click", () =>
            change({ base: state.base ? "" : rangeText(this.range) }));
        document.addEventListener("keydown", event => {
            if (event.key === "Escape" && !event.defaultPrevented &&
                !(event.target === byId("search") && state.search)) {
                change({ range: "", base: "" });
            }
        });
    }

    /** The edge between slices that is nearest to the pointer.
     * @param {PointerEvent} event */
    edgeAt(event) {
        const { left, width } = this.element.getBoundingClientRect();
        const fraction = (event.clientX - left) / width;
        const edge = Math.round((fraction * data.duration) / data.slice);
        return fraction >= 0.995 ? data.slices : Math.max(edge, 0);
    }

    /** @param {PointerEvent} event */
    beginDrag(event) {
        if (event.button !== 0) {
            return;
        }
        this.element.setPointerCapture(event.pointerId);
        if (event.target === byId("range-from")) {
            this.anchor = this.range.to;
        } else if (event.target === byId("range-to")) {
            this.anchor = this.range.from;
        } else {
            this.anchor = this.edgeAt(event);
            this.set({ from: 0, to: data.slices });
        }
    }

    /** @param {PointerEvent} event */
    drag(event) {
        const edge = this.edgeAt(event);
        if (this.anchor !== undefined && edge !== this.anchor) {
            this.set({ from: Math.min(edge, this.anchor), to: Math.max(edge, this.anchor) });
        }
    }

    /** @param {"from" | "to"} end
     * @param {KeyboardEvent} event */
    press(end, event) {
        const leap = Math.ceil(data.slices / 10);
        const step = event.shiftKey ? leap : 1;
        /** @type {Record<string, number | undefined>} */
        const moves = {
            ArrowLeft: -step,
            ArrowDown: -step,
            ArrowRight: step,
            ArrowUp: step,
            PageDown: -leap,
            PageUp: leap,
            Home: -Infinity,
            End: Infinity,
        };
        const move = moves[event.key];
        if (move !== undefined && !event.altKey) {
            const { from, to } = this.range;
            const [least, most] = end === "from" ? [0, to - 1] : [from + 1, data.slices];
            this.set({ from, to, [end]: Math.min(Math.max(this.range[end] + move, least), most) });
            event.preventDefault();
        }
    }

    /** @param {Range} range */
    set(range) {
        change({ range: isWholeRun(range) ? "" : rangeText(range) }, "range");
    }

    /** @param {import("./profile.js").Choice} choice */
    show(choice) {
        const { range, base } = choice;
        this.range = range;
        for (const end of ENDS) {
            const time = sliceTime(this.range[end]);
            const fraction = time / data.duration;
            const handle = byId(`range-${end}`);
            handle.style.left = cssPercent(fraction);
            handle.setAttribute("aria-valuemax", String(data.duration));
            handle.setAttribute("aria-valuenow", String(time));
            handle.setAttribute("aria-valuetext", formatTime(time));
            byId(`shade-${end}`).style.width = cssPercent(end === "from" ? fraction : 1 - fraction);
        }
        this.element.classList.toggle("ranged", !isWholeRun(this.range));
        byId("range-clear").hidden = byId("range-compare").hidden = isWholeRun(range) && !base;
        byId("range-compare").textContent = base ? "Stop comparing" : "Compare with another";
        byId("range-text").textContent = describeRange(choice);
        byId("baseline").hidden = !base;
        if (base) {
            const [from, to] = ENDS.map(end => sliceTime(base[end]) / data.duration);
            byId("baseline").style.cssText =
                `left: ${cssPercent(from)}; width: ${cssPercent(to - from)}`;
        }
    }
}
