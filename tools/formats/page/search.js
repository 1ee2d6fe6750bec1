/* Looking for text in the names of functions and files, whatever its case. */
import { frameOf, frames, parentOf, sourceOf } from "./profile.js";

export class Search {
    /** @param {string} text */
    constructor(text) {
        this.text = text.trim().toLowerCase();
    }

    /** An empty search matches everything.
     * @param {{name: string, file: string, line?: number}} place */
    matches(place) {
        return [place.name, sourceOf(place)].some(text => text.toLowerCase().includes(this.text));
    }

    /** The amount in the stacks that have a match anywhere, each counted once.
     * @param {Float64Array} own */
    amountIn(own) {
        const matching = new Set(frames.filter(frame => this.matches(frame)));
        const inside = new Uint8Array(own.length);
        let amount = 0;
        for (let stack = 1; stack < own.length; stack++) {
            if (inside[parentOf(stack)] || matching.has(frameOf(stack))) {
                inside[stack] = 1;
                amount += own[stack];
            }
        }
        return amount;
    }
}
