#!lua
-- The line above makes Redis refuse this script whenever it would refuse a write: when it is full, a replica, short of
-- replicas or unable to save. The rest checks the user's rights. KEYS: a session and a queue. ARGV: a channel.
local session, queue, channel = KEYS[1], KEYS[2], ARGV[1]
for _, command in ipairs({
  {'HSET', session, 'at', ''}, {'HDEL', session, 'at'}, {'HGET', session, 'at'}, {'HMGET', session, 'at'},
  {'UNLINK', session}, {'ZADD', queue, '0', ''}, {'ZREM', queue, ''}, {'ZCARD', queue}, {'ZRANGE', queue, '0', '0'},
  {'SPUBLISH', channel, ''}, {'SSUBSCRIBE', channel}, {'SUNSUBSCRIBE', channel},
}) do
  if not redis.acl_check_cmd(unpack(command)) then
    return redis.error_reply('NOPERM the ACL must let this user run ' .. command[1] .. ' on ' .. command[2])
  end
end
return 1
