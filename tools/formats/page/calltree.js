/* Stacks merged by function, from the outermost frame down or from the sites up.
 *
 * A call finds its children only when asked, so the cost follows what is on the screen. A function
 * that calls itself is one call. Nothing here recurses: stacks can be deeper than JavaScript's.
 */
import { frameOf, parentOf } from "./profile.js";

/**
 * @typedef {import("./profile.js").Frame} Frame
 * @typedef {[stack: number, amount: number]} Member
 * @typedef {(member: Member) => Member[]} Step what follows a member, in the tree's direction
 */

export class Call {
    /** @param {Call | undefined} parent
     * @param {Frame} frame
     * @param {Step} step */
    constructor(parent, frame, step) {
        this.parent = parent;
        this.name = frame.name;
        this.file = frame.file;
        this.step = step;
        /** @type {number} */
        this.depth = parent ? parent.depth + 1 : 0;
        /** The amount that lies to its left in the graph. */
        this.offset = 0;
        this.amount = 0;
        /** @type {Member[]} */
        this.members = [];
        /** @type {Call[] | undefined} */
        this.found = undefined;
    }

    /** Largest first.
     * @returns {Call[]} */
    get children() {
        return this.found || this.adopt(this.members.flatMap(this.step));
    }

    /** Groups members into children.
     * @param {Member[]} members is used up */
    adopt(members) {
        /** @type {Map<string, Call>} */
        const calls = new Map();
        for (let member; (member = members.pop());) {
            const frame = frameOf(member[0]);
            if (this.parent && frame.name === this.name) {
                this.step(member).forEach(next => members.push(next));
                continue;
            }
            const call = calls.get(frame.name) || new Call(this, frame, this.step);
            calls.set(frame.name, call);
            call.members.push(member);
            call.amount += member[1];
        }

        this.found = [...calls.values()].sort((a, b) => b.amount - a.amount);
        let offset = this.offset;
        for (const call of this.found) {
            call.offset = offset;
            offset += call.amount;
        }
        return this.found;
    }

    /** Its file, with the lines that weigh most. */
    get source() {
        const MOST_LINES = 4;
        /** @type {Map<number, number>} */
        const amounts = new Map();
        for (const [stack, amount] of this.members) {
            const { file, line } = frameOf(stack);
            if (line && file === this.file) {
                amounts.set(line, (amounts.get(line) || 0) + amount);
            }
        }
        const lines = [...amounts].sort((a, b) => b[1] - a[1]).map(([line]) => line);
        const rest = lines.length > MOST_LINES ? ", …" : "";
        const shown = lines.slice(0, MOST_LINES).join(", ") + rest;
        return shown ? `${this.file}:${shown}` : this.file;
    }

    /** The names from the root's child down to this call. */
    get path() {
        const names = [];
        for (let call = /** @type {Call} */ (this); call.parent; call = call.parent) {
            names.push(call.name);
        }
        return names.reverse();
    }

    /** Goes down a path as far as it leads.
     * @param {string[]} path */
    follow(path) {
        let call = /** @type {Call} */ (this);
        for (const name of path) {
            const child = call.children.find(other => other.name === name);
            if (!child) {
                break;
            }
            call = child;
        }
        return call;
    }
}

/** @param {Member[]} members
 * @param {Step} step */
function rootOf(members, step) {
    const root = new Call(undefined, { name: "all", file: "", line: 0, hints: [] }, step);
    root.amount = members.reduce((sum, member) => sum + member[1], 0);
    root.adopt(members);
    return root;
}

/** @param {Float64Array} own */
export function calleeTree(own) {
    const total = own.slice();
    const firstChild = new Int32Array(own.length);
    const nextSibling = new Int32Array(own.length);
    for (let stack = own.length - 1; stack > 0; stack--) {
        if (total[stack] > 0) {
            const parent = parentOf(stack);
            total[parent] += total[stack];
            nextSibling[stack] = firstChild[parent];
            firstChild[parent] = stack;
        }
    }

    /** @type {Step} */
    const callees = ([stack]) => {
        /** @type {Member[]} */
        const members = [];
        for (let child = firstChild[stack]; child > 0; child = nextSibling[child]) {
            members.push([child, total[child]]);
        }
        return members;
    };
    return rootOf(callees([0, total[0]]), callees);
}

/** @param {Float64Array} own */
export function callerTree(own) {
    /** @type {Member[]} */
    const sites = [];
    own.forEach((amount, stack) => {
        if (amount > 0) {
            sites.push([stack, amount]);
        }
    });
    return rootOf(sites, ([stack, amount]) => {
        const parent = parentOf(stack);
        return parent > 0 ? [[parent, amount]] : [];
    });
}
