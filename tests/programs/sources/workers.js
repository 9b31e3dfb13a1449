// Workers take turns through shared memory, use libuv's pool, and report by message.
const { pbkdf2 } = require('node:crypto');
const { once } = require('node:events');
const { promisify } = require('node:util');
const { Worker, isMainThread, parentPort, workerData } = require('node:worker_threads');

const WORKERS = 6;
const ROUNDS = 500;

async function work({ index, turn }) {
    for (let round = 0; round < ROUNDS; round++) {
        for (let seen; (seen = Atomics.load(turn, 0)) % WORKERS !== index; )
            Atomics.wait(turn, 0, seen);
        Atomics.add(turn, 0, 1);
        Atomics.notify(turn, 0);
    }
    // Enough garbage and hot code to bring in the collector's and the compiler's threads.
    const words = Array.from({ length: 200000 }, (_, i) => String(i * index));
    const key = await promisify(pbkdf2)(words.join(), 'salt', 20000, 8, 'sha256');
    parentPort.postMessage(key.toString('hex'));
}

async function main() {
    const turn = new Int32Array(new SharedArrayBuffer(4));
    const replies = Array.from({ length: WORKERS }, (_, index) =>
        once(new Worker(__filename, { workerData: { index, turn } }), 'message'));
    console.log((await Promise.all(replies)).join(' '), 'turns', turn[0]);
}

if (isMainThread) main();
else work(workerData);
