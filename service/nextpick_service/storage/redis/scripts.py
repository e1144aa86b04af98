"""The Redis store's Lua scripts. Each is one atomic step, on the keys of one shard."""

EVEN_IF_FULL = "#!lua flags=allow-oom\n"
"""Redis runs a script that starts so at its memory limit too. Erasing and trimming free memory."""

# KEYS: the revision, each read's recent events, the fence, the log, the inbox, then each append's
# recent events and, if it has one, its key. ARGV: the number of reads, the log's limit, two
# lifetimes, the known revision, where a user starts in a key, then each append's recent events,
# record, and outcome after a digit that is 1 if it has a key. Each argument costs a microsecond.
EXCHANGE = """
local reads, sizes, recent, call = tonumber(ARGV[1]), {}, {}, redis.call
local fence, log, inbox = call('GET', KEYS[reads + 2]) or '0', KEYS[reads + 3], KEYS[reads + 4]
local stored, refusal = pcall(function()
  if tonumber(fence) > tonumber(ARGV[5]) then return end
  if call('XLEN', log) >= tonumber(ARGV[2]) then error('full', 0) end
  local at, start = reads + 5, tonumber(ARGV[6])
  for i = 1, #ARGV / 3 - 2 do
    local packed, record, rest = unpack(ARGV, 3 * i + 4, 3 * i + 6)
    local user, has_key = KEYS[at]:sub(start), rest:byte() == 49
    sizes[i] = -1
    if not has_key or call('SET', KEYS[at + 1], '', 'NX', 'EX', ARGV[4]) then
      sizes[i] = 0
      if record ~= '' then call('XADD', log, '*', 'user', user, 'event', record) end
      if #rest > 1 then call('XADD', inbox, '*', 'user', user, 'outcome', rest:sub(2)) end
      if packed ~= '' then
        sizes[i] = call('APPEND', KEYS[at], packed)
        call('PEXPIRE', KEYS[at], ARGV[3])
      end
    end
    at = at + (has_key and 2 or 1)
  end
end)
for i = 1, reads do recent[i] = redis.call('GET', KEYS[i + 1]) or '' end
refusal = stored and '' or refusal.err or refusal
return {redis.call('GET', KEYS[1]) or '0', recent, sizes, refusal, fence}
"""
# KEYS: the log, and a key that never exists, so that the write to it is checked but not made.
STATUS = """
local reply = redis.pcall('SET', KEYS[2], '', 'XX')
return {redis.call('XLEN', KEYS[1]), reply and reply.err or ''}
"""
REWRITE = f"""{EVEN_IF_FULL}
local all = redis.call('GET', KEYS[1]) or ''
if all:sub(1, #ARGV[1]) ~= ARGV[1] then return 0 end
all = ARGV[2] .. all:sub(#ARGV[1] + 1)
if all == '' then redis.call('DEL', KEYS[1]) else redis.call('SET', KEYS[1], all, 'KEEPTTL') end
return 1
"""
RAISE_TO = f"""{EVEN_IF_FULL}
if tonumber(redis.call('GET', KEYS[1]) or 0) < tonumber(ARGV[1]) then
  redis.call('SET', KEYS[1], ARGV[1])
end
"""

# KEYS of these two: the revision, each change's revision, and each change's value.
# A server that evicts keys can drop the values and keep their revisions.
CHANGES = """
if redis.call('EXISTS', KEYS[3]) == 0 then return {} end
local found = redis.call('ZRANGEBYSCORE', KEYS[2], '(' .. ARGV[1], 'inf', 'LIMIT', 0, ARGV[2])
local page, size = {}, 0
for i, key in ipairs(found) do
  page[i] = {redis.call('ZSCORE', KEYS[2], key), key, redis.call('HGET', KEYS[3], key)}
  size = size + #page[i][3]
  if size >= tonumber(ARGV[3]) then break end
end
return page
"""
CHANGE = f"""{EVEN_IF_FULL}
if redis.call('EXISTS', KEYS[3]) == 0 then redis.call('DEL', KEYS[2]) end
local latest = redis.call('ZRANGE', KEYS[2], -1, -1, 'WITHSCORES')[2] or 0
if tonumber(latest) ~= tonumber(ARGV[1]) then return 0 end
for i = 2, #ARGV, 3 do
  redis.call('SET', KEYS[1], ARGV[i])
  redis.call('ZADD', KEYS[2], ARGV[i], ARGV[i + 1])
  redis.call('HSET', KEYS[3], ARGV[i + 1], ARGV[i + 2])
end
return 1
"""

# KEYS: the merges by user and by visitor, and the fence. ARGV: the known revision, then each
# merge's member of the two.
ADD_MERGES = """
if tonumber(redis.call('GET', KEYS[3]) or 0) > tonumber(ARGV[1]) then return 0 end
for i = 2, #ARGV do redis.call('ZADD', KEYS[i % 2 + 1], 0, ARGV[i]) end
return 1
"""
DROP_MERGES = "for i = 1, #ARGV do redis.call('ZREM', KEYS[2 - i % 2], ARGV[i]) end"
# The members that start with one of ARGV. No byte of UTF-8 is 255.
FIND_MERGES = r"""
local found = {}
for i, start in ipairs(ARGV) do
  found[i] = redis.call('ZRANGEBYLEX', KEYS[1], '[' .. start, '(' .. start .. '\255')
end
return found
"""

# A stream's entry is `user USER KIND VALUE`. Format 1 has `entry` for the kind, and a JSON object
# for a merge. ARGV: the id to start after, the page's size, then the kind and the users wanted, if
# not all are. It returns the id to go on from, if any, and the records.
PAGE = """
local page = redis.call('XRANGE', KEYS[1], '(' .. ARGV[1], '+', 'COUNT', ARGV[2])
local users, found = {}, {}
for i = 4, #ARGV do users[ARGV[i]] = true end
for _, entry in ipairs(page) do
  local user, kind, value = entry[2][2], entry[2][3], entry[2][4]
  if kind == 'entry' then kind = value:sub(1, 1) == '{' and 'merge' or 'event' end
  if (ARGV[3] == '' or ARGV[3] == kind) and (#ARGV == 3 or users[user]) then
    found[#found + 1] = {kind, user, value, entry[1]}
  end
end
return {#page == tonumber(ARGV[2]) and page[#page][1] or '', found}
"""
# KEYS: streams. It returns each one's last id, and how many entries it was ever given.
ENDS = """
local ends = {}
for i, key in ipairs(KEYS) do
  local list, info = redis.call('EXISTS', key) == 1 and redis.call('XINFO', 'STREAM', key) or {}, {}
  for at = 1, #list, 2 do info[list[at]] = list[at + 1] end
  ends[i] = {info['last-generated-id'] or '0-0', info['entries-added'] or 0}
end
return ends
"""
PUSH = """
for i = 2, #ARGV, 3 do
  redis.call('XADD', KEYS[1], 'MAXLEN', ARGV[1], '*', 'user', ARGV[i + 1], ARGV[i], ARGV[i + 2])
end
"""
# KEYS: the ledger's. ARGV: what the first must hold, then each one's value and lifetime.
POST = f"""{EVEN_IF_FULL}
if (redis.call('GET', KEYS[1]) or '') ~= ARGV[1] then return 0 end
for i, key in ipairs(KEYS) do
  if ARGV[2 * i] == '' then redis.call('DEL', key)
  else redis.call('SET', key, ARGV[2 * i], 'EX', ARGV[2 * i + 1]) end
end
return 1
"""
