/* Joins the parts. What they show follows from the data and from state.js alone. */
import { Brush } from "./brush.js";
import { Totals } from "./calltree.js";
import { showCommand } from "./command.js";
import { Controls, currentChoice } from "./controls.js";
import { byId, hideTooltip, keepingPlace } from "./dom.js";
import { showFindings } from "./findings.js";
import { Flame } from "./flame.js";
import { keepUpdating } from "./live.js";
import { Matches } from "./matches.js";
import { data, hasSamples, load, select } from "./profile.js";
import { Search } from "./search.js";
import { SiteTable } from "./sites.js";
import { followState, state } from "./state.js";
import { showSummary } from "./summary.js";
import { setUpTimeline, showTimeline } from "./timeline.js";

function setUpTheme() {
    const root = document.documentElement;
    const system = matchMedia("(prefers-color-scheme: dark)");
    /** @param {boolean} dark */
    const apply = dark => {
        root.dataset.theme = dark ? "dark" : "light";
        byId("theme").textContent = dark ? "Light theme" : "Dark theme";
    };
    apply(system.matches);
    system.addEventListener("change", () => apply(system.matches));
    byId("theme").addEventListener("click", () => apply(root.dataset.theme !== "dark"));
}

const brush = new Brush();
const controls = new Controls();
const matches = new Matches();
const flame = new Flame();
const table = new SiteTable();

function showChoices() {
    const selection = select(currentChoice());
    const totals = new Totals(selection);
    const search = new Search(state.search);
    brush.show(selection.choice);
    controls.show(selection);
    matches.show(selection, totals, search);
    flame.show(totals, search);
    table.show(selection, search);
    showCommand(selection.choice);
}

/** @param {string} text */
function showData(text) {
    load(text);
    showSummary();
    showFindings();
    byId("explorer").hidden =
        !hasSamples() && data.pauses.length === 0 && data.rss.every(bytes => bytes === 0);
    showTimeline();
    showChoices();
}

setUpTheme();
setUpTimeline();
addEventListener("scroll", hideTooltip, { capture: true });
followState(() => keepingPlace(showChoices));
showData(byId("data").textContent || "");
if (data.served) {
    keepUpdating(text => keepingPlace(() => showData(text)));
}
