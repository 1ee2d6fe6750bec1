/* Building the document. Names from a trace only ever become text nodes. */

/** @param {string} id */
export function byId(id) {
    const found = document.getElementById(id);
    if (!found) {
        throw new Error(`the page has no #${id}`);
    }
    return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function element(tag, className, ...children) {
    const made = document.createElement(tag);
    if (className) {
        made.className = className;
    }
    made.append(...children);
    return made;
}

/** A fraction as a CSS length.
 * @param {number} fraction */
export function cssPercent(fraction) {
    return `${(100 * fraction).toFixed(4)}%`;
}

export class RadioGroup {
    /** @param {string} id
     * @param {(name: string) => void} onChoose */
    constructor(id, onChoose) {
        this.element = byId(id);
        this.element.addEventListener("change", event =>
            onChoose(/** @type {HTMLInputElement} */ (event.target).value));
    }

    /** Buttons that stay the same are kept, since one of them may have the focus.
     * @param {{name: string, label: string}[]} options
     * @param {string} chosen */
    show(options, chosen) {
        if (this.element.textContent !== options.map(option => option.label).join("")) {
            this.element.replaceChildren(...options.map(({ name, label }) => {
                const input = element("input", "");
                Object.assign(input, { type: "radio", name: this.element.id, value: name });
                return element("label", "", input, element("span", "", label));
            }));
        }
        for (const input of this.element.querySelectorAll("input")) {
            input.checked = input.value === chosen;
        }
    }
}

/** The part of the page that the reader is most likely looking at. At the top there is none. */
function partInSight() {
    const parts = [...document.querySelectorAll("#explorer > section")];
    const focused = parts.find(part => part.contains(document.activeElement));
    const top = (/** @type {Element} */ part) => part.getBoundingClientRect().top;
    if (focused && top(focused) < innerHeight && focused.getBoundingClientRect().bottom > 0) {
        return focused;
    }
    // While the bar is not stuck, it is what the pointer is on, and what is below it may move.
    const isStuck = top(byId("controls")) <= 0;
    const isAtEnd = isStuck && scrollY + innerHeight >= document.documentElement.scrollHeight - 1;
    const line = isAtEnd ? innerHeight : isStuck ? innerHeight / 2 : top(byId("controls"));
    return parts.filter(part => top(part) < Math.min(line, innerHeight)).pop();
}

/** Redraws, and leaves the part in sight where it is and the focus on what has its `data-key`.
 * @param {() => void} redraw */
export function keepingPlace(redraw) {
    const anchor = scrollY > 0 ? partInSight() : undefined;
    const before = anchor ? anchor.getBoundingClientRect().top : 0;
    const focused = /** @type {HTMLElement} */ (document.activeElement || document.body);
    const { style } = document.body;
    // A page that got shorter would otherwise scroll back.
    style.minHeight = `${document.documentElement.scrollHeight}px`;
    hideTooltip();
    redraw();

    const wanted = scrollY + (anchor ? anchor.getBoundingClientRect().top - before : 0);
    style.minHeight = `${wanted + innerHeight}px`;
    scrollTo(scrollX, wanted);
    const { key } = focused.dataset;
    const heir = key && !focused.isConnected &&
        document.querySelector(`[data-key="${CSS.escape(key)}"]`);
    if (heir instanceof HTMLElement) {
        heir.focus({ preventScroll: true });
    }
}

/** Shows lines of text beside the pointer, inside the window.
 * @param {MouseEvent} event
 * @param {string[]} lines */
export function showTooltip(event, lines) {
    const gap = 14;
    const tooltip = byId("tooltip");
    tooltip.replaceChildren(...lines.filter(Boolean).map(line => element("div", "", line)));
    tooltip.hidden = false;

    const { clientWidth, clientHeight } = document.documentElement;
    const left = Math.min(event.clientX + gap, clientWidth - tooltip.offsetWidth - gap);
    const fitsBelow = event.clientY + gap + tooltip.offsetHeight < clientHeight;
    const top = event.clientY + (fitsBelow ? gap : -gap - tooltip.offsetHeight);
    Object.assign(tooltip.style, { left: `${Math.max(left, 0)}px`, top: `${top}px` });
}

export function hideTooltip() {
    byId("tooltip").hidden = true;
}
