-- wrk's script. It sends the requests of a file in turn, and prints its results as a JSON line.

local requests, turn, worker = {}, 0, nil
refused, degraded = 0, 0

function setup(thread)
  worker = thread
end

function init(args)
  for raw in io.open(args[1], "rb"):read("*a"):gmatch("%Z+") do
    requests[#requests + 1] = raw
  end
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function response(status, headers, body)
  if status ~= 200 then
    refused = refused + 1
  elseif body:find('"degraded":true', 1, true) then
    degraded = degraded + 1
  end
end

function done(summary, latency)
  local errors = summary.errors
  print(string.format(
    '{"replies": %d, "refused": %d, "lost": %d, "degraded": %d, "us": %d, "p50": %d, "p99": %d}',
    summary.requests, worker:get("refused"),
    errors.connect + errors.read + errors.write + errors.timeout,
    worker:get("degraded"), summary.duration, latency:percentile(50), latency:percentile(99)
  ))
end
