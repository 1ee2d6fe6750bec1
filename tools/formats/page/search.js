/* Looking for text in the names of functions and files, whatever its case. */
import { sourceOf } from "./place.js";
import { frameOf, frames, parentOf } from "./profile.js";

/** @typedef {import("./profile.js").Frame} Frame */

export class Search {
    /** An empty search matches nothing.
     * @param {string} text */
    constructor(text) {
        this.text = text.trim().toLowerCase();
        /** @type {Set<Frame>} */
        this.frames = new Set(this.text === "" ? [] : frames.filter(frame =>
            [frame.name, sourceOf(frame)].some(part => part.toLowerCase().includes(this.text))));
        this.ids = new Set([...this.frames].map(frame => frame.id));
    }

    /** The amount in the stacks that have a match anywhere, each counted once.
     * @param {Float64Array} own */
    amountIn(own) {
        const inside = new Uint8Array(own.length);
        let amount = 0;
        for (let stack = 1; stack < own.length; stack++) {
            if (inside[parentOf(stack)] || this.frames.has(frameOf(stack))) {
                inside[stack] = 1;
                amount += own[stack];
            }
        }
        return amount;
    }

    /** The functions that match, each with all that it and its callees have, the largest first.
     * @param {import("./calltree.js").Totals} totals */
    functionsIn(totals) {
        /** @type {Map<string, {frame: Frame, amount: number, change: number}>} */
        const found = new Map();
        for (const [stack, amount, change] of totals.outermost(id => this.ids.has(id))) {
            const frame = frameOf(stack);
            const sum = found.get(frame.id) || { frame, amount: 0, change: 0 };
            found.set(frame.id, sum);
            sum.amount += amount;
            sum.change += change;
        }
        return [...found.values()].sort((a, b) => b.amount - a.amount);
    }
}
