// Optimised code and deoptimisation, collections that walk deep stacks, stack traces, generators,
// promises, callbacks from built-ins, and the thread pool.
const fs = require("fs");
const { promisify } = require("util");
const zlib = require("zlib");

function deep(depth, atBottom) {
    if (depth === 0) return atBottom();
    const held = [String(depth)];
    return deep(depth - 1, atBottom) + held[0].length;
}

// Each round compiles a function of its own, so each optimises and deoptimises.
function deoptimised(round) {
    const add = new Function("a", "b", `return a.x + b; // ${round}`);
    let sum = 0;
    for (let i = 0; i < 200000; i++) sum = add({ x: sum }, i) % 1009;
    return add({ y: 0, x: "sum:" }, sum);
}

function exceptions() {
    let frames = 0;
    for (let depth = 1; depth <= 20; depth++) {
        try {
            deep(depth, () => JSON.parse("[1]", () => null.missing));
        } catch (thrown) {
            frames += thrown.stack.match(/at deep/g).length;
        }
    }
    return frames;
}

async function* numbers() {
    for (let i = 0; i < 200; i++) yield (i * 7919) % 1009;
}

async function callbacks() {
    const all = [];
    for await (const number of numbers()) all.push(number);
    const text = all.sort((a, b) => a - b).join().replace(/\d+/g, (digits) => digits * 2);
    return zlib.inflateSync(await promisify(zlib.deflate)(text)).length;
}

async function main() {
    Error.stackTraceLimit = 100;
    for (let round = 0; round < process.argv[2] && !fs.existsSync("stop"); round++) {
        console.log(deep(2000, () => gc() ?? 0), deoptimised(round), exceptions(),
                    await callbacks());
    }
}

main();
