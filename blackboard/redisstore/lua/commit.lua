-- Applies one commit if the session is at the expected position.
-- KEYS: the session, then each queue that changes.
-- ARGV: from, to, channel, notice, then lists, each led by its length: the entries of the three logs, the snapshot,
-- index fields and values to set, index fields to remove, and for each queue its scores and members to add and its
-- members to remove.
-- Returns 1, or the position that stood in the way.
local session, to = KEYS[1], ARGV[2]
local head = redis.call('HMGET', session, 'at', 'j', 'f', 'h')
local at = head[1] or ''
if at ~= ARGV[1] then
  return at == to and 1 or at
end

-- Redis keeps the writes of a script that fails. It checks memory only before the first write, which leaves two ways to
-- fail later: a missing right, and a key of the wrong type. Both are tried here.
local may, queue = redis.acl_check_cmd, KEYS[2]
if not may('HDEL', session, '') or queue and not (may('ZADD', queue, '0', '') and may('ZREM', queue, '')) then
  return redis.error_reply('NOPERM the ACL must let this user run HDEL, ZADD and ZREM')
end
for i = 2, #KEYS do
  redis.call('ZCARD', KEYS[i])
end

local cursor = 4
local function list()
  local first = cursor + 2
  cursor = cursor + 1 + ARGV[cursor + 1]
  return first, cursor
end

-- unpack fails near 8,000 values. The step is even, which keeps pairs together.
local function call(command, key, values, first, last)
  for i = first, last, 1000 do
    redis.call(command, key, unpack(values, i, math.min(i + 999, last)))
  end
end

local fields, n = {}, 0
for log, name in ipairs({'j', 'f', 'h'}) do
  local first, last = list()
  if first <= last then
    local number = head[log + 1] or '0'
    for i = first, last do
      number = string.format('%d', number + 1)
      fields[n + 1], fields[n + 2], n = name .. number, ARGV[i], n + 2
    end
    head[log + 1] = number
    fields[n + 1], fields[n + 2], n = name, number, n + 2
  end
end
local first, last = list()
if first <= last then
  fields[n + 1], fields[n + 2], fields[n + 3], fields[n + 4], n = 'snapshot', ARGV[first], 'covered', head[2] or '0', n + 4
end
first, last = list()
for i = first, last do
  n = n + 1
  fields[n] = ARGV[i]
end
if to ~= '' then
  fields[n + 1], fields[n + 2] = 'at', to
  call('HSET', session, fields, 1, n + 2)
else
  redis.call('UNLINK', session)
end
call('HDEL', session, ARGV, list())
for i = 2, #KEYS do
  call('ZADD', KEYS[i], ARGV, list())
  call('ZREM', KEYS[i], ARGV, list())
end
if ARGV[3] ~= '' then
  -- The commit stands even if the user may not publish. check.lua reports that.
  redis.pcall('SPUBLISH', ARGV[3], ARGV[4])
end
return 1
