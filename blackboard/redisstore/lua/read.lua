-- Returns the position of session KEYS[1] and the length of a log, then a page of that log.
-- ARGV: the log's letter, the entry to follow, the most entries, and the size at which to stop.
local head = redis.call('HMGET', KEYS[1], 'at', ARGV[1])
local last, room = tonumber(head[2] or 0), tonumber(ARGV[4])
local reply = {head[1], last}
for number = ARGV[2] + 1, math.min(ARGV[2] + ARGV[3], last) do
  local entry = redis.call('HGET', KEYS[1], string.format('%s%d', ARGV[1], number))
  reply[#reply + 1] = entry
  room = room - #(entry or '')
  if room <= 0 then
    break
  end
end
return reply
