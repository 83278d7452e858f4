-- Returns the position and snapshot of session KEYS[1], then the journal entries that the snapshot does not cover.
local head = redis.call('HMGET', KEYS[1], 'at', 'snapshot', 'covered', 'j')
local reply = {head[1], head[2]}
for number = (head[3] or 0) + 1, tonumber(head[4] or 0) do
  reply[#reply + 1] = redis.call('HGET', KEYS[1], string.format('j%d', number))
end
return reply
