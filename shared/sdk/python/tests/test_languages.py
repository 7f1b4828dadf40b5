"""One task that passes through all three languages. It needs the TypeScript package to be built."""

import errand
from support import CHECKOUT, PATIENCE, environment, process, serving

CHILD = """
import { program, Worker } from "errand";

const square = program("square", "1", { queue: "default" }); // errand dev serves it in Go
const worker = new Worker({ queue: "typescript" });
worker.handle("squares", "1", async (job) => {
  await job.fanOut("members", square, job.data);
  return job.step("read", async () => {
    const squares = [];
    for await (const member of job.members("members")) squares.push(member.result);
    return squares;
  });
});
await worker.start();
"""


def test_a_python_parent_calls_a_typescript_child_that_fans_out_to_go_members(client, url):
    worker = errand.Worker("python", url=url)
    squares = errand.Program("squares", "1", returns=list[int], queue="typescript")
    parent = worker.handle("parent", "1")(lambda job: job.call("child", squares, job.data))
    numbers = [2, 3, 2**31 - 1]  # The last square has more digits than a JavaScript number.
    with serving(worker), process("node", "--input-type=module", "-e", CHILD, cwd=CHECKOUT / "shared/sdk/typescript", env=environment(url)):
        assert client.run(parent, numbers, timeout=PATIENCE) == [number**2 for number in numbers]
