// The arguments that every check gets: Levee's port, and `plain` or `cluster`.
const PATIENCE_MS = 60_000;

exports.address = { host: "127.0.0.1", port: Number(process.argv[2]) };
exports.isCluster = process.argv[3] === "cluster";

// A check passes only if it reaches its end, and then lets the process exit, in time.
exports.run = async (check) => {
  const deadline = setTimeout(() => {
    throw new Error("the check did not finish in time");
  }, PATIENCE_MS);
  await check();
  deadline.unref();
};
