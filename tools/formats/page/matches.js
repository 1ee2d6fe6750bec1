/* The list of what a search finds. In a large graph, most of that is too narrow to be drawn. */
import { byId, element } from "./dom.js";
import { formatChange, formatShare, plural } from "./format.js";
import { placeLink } from "./place.js";
import { ELIDED, data } from "./profile.js";
import { change } from "./state.js";

/**
 * @typedef {import("./calltree.js").Totals} Totals
 * @typedef {import("./profile.js").Selection} Selection
 * @typedef {import("./search.js").Search} Search
 */

const FIRST_ROWS = 6;

export class Matches {
    constructor() {
        this.text = "";
        this.limit = FIRST_ROWS;
        /** @type {() => void} */
        this.redraw = () => undefined;
        byId("matches-more").addEventListener("click", () => {
            const firstNew = this.limit;
            this.limit *= 5;
            this.redraw();
            byId("matches-list").querySelectorAll("button")[firstNew].focus();
        });
    }

    /** @param {Selection} selection
     * @param {Totals} totals
     * @param {Search} search */
    show(selection, totals, search) {
        this.redraw = () => this.show(selection, totals, search);
        this.limit = search.text === this.text ? this.limit : FIRST_ROWS;
        this.text = search.text;
        byId("matches").hidden = search.text === "";
        if (search.text === "") {
            return;
        }

        const { view, base } = selection.choice;
        const format = base ? formatChange(view.format) : view.format;
        const found = search.functionsIn(totals);
        byId("matches-list").replaceChildren(...found.slice(0, this.limit).map(match => {
            const { name, file, id } = match.frame;
            const pick = () => change({ focus: id, line: "", zoom: "" });
            return element("li", "",
                element("span", "figure", format(base ? match.change : match.amount)),
                placeLink({ name, file }, `match ${id}`, pick));
        }));
        byId("matches-more").hidden = found.length <= this.limit;

        const amount = search.amountIn(base ? selection.change : selection.own);
        const share = base ? "" : ` (${formatShare(amount, selection.total.amount)})`;
        const summary = found.length > 0
            ? `${format(amount)}${share} is in stacks that match, through ` +
                `${plural(found.length, "function")}.`
            : "No stack matches.";
        const rest = data.elided ? ` The frames that “${ELIDED}” stands for are not searched.` : "";
        byId("matches-text").textContent = summary + rest;
    }
}
