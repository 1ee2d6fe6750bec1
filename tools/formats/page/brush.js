/* Choosing a range of the timeline, with the pointer or with two sliders. */
import { byId, cssPercent } from "./dom.js";
import { formatTime, plural } from "./format.js";
import { WHOLE_RUN, data, isWholeRun, sliceTime, sumPauses } from "./profile.js";

/** @typedef {import("./profile.js").Range} Range */

/** @type {("from" | "to")[]} */
const ENDS = ["from", "to"];

/** @param {Range} range */
function describeRange(range) {
    if (isWholeRun(range)) {
        return "Drag across the chart to look at part of the run.";
    }
    const span = `${formatTime(sliceTime(range.from))} to ${formatTime(sliceTime(range.to))}`;
    const { count, total, longest } = sumPauses(range.from * data.slice, range.to * data.slice);
    if (count === 0) {
        return span;
    }
    const times = `${formatTime(total)} in all, longest ${formatTime(longest)}`;
    return `${span} · ${plural(count, "pause")}, ${times}`;
}

export class Brush {
    /** @param {() => void} onChange */
    constructor(onChange) {
        this.onChange = onChange;
        this.range = WHOLE_RUN;
        this.element = byId("brush");
        /** The end of the range that stays put during a drag.
         * @type {number | undefined} */
        this.anchor = undefined;

        this.element.addEventListener("pointerdown", event => this.beginDrag(event));
        this.element.addEventListener("pointermove", event => this.drag(event));
        this.element.addEventListener("lostpointercapture", () => (this.anchor = undefined));
        for (const end of ENDS) {
            byId(`range-${end}`).addEventListener("keydown", event => this.press(end, event));
        }
        byId("range-clear").addEventListener("click", () => {
            this.set(WHOLE_RUN);
            byId("range-from").focus();
        });
        this.draw();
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
            this.set(WHOLE_RUN);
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
        if (event.key === "Escape") {
            this.set(WHOLE_RUN);
        } else if (move !== undefined && !event.altKey) {
            const { from, to } = this.range;
            const [least, most] = end === "from" ? [0, to - 1] : [from + 1, data.slices];
            this.set({ from, to, [end]: Math.min(Math.max(this.range[end] + move, least), most) });
            event.preventDefault();
        }
    }

    /** @param {Range} range */
    set(range) {
        if (range.from !== this.range.from || range.to !== this.range.to) {
            this.range = range;
            this.draw();
            this.onChange();
        }
    }

    draw() {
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
        byId("range-clear").hidden = isWholeRun(this.range);
        byId("range-text").textContent = describeRange(this.range);
    }
}
