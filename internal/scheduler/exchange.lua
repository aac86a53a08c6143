-- One atomic exchange with a Scheduler. store.go describes the request and the reply, which
-- travel as msgpack arrays in field order; store_memory.go does the same in process.
-- KEYS: meta, sessions, records, lanes, new notes, old notes, agenda, then the sorted sets in use.
-- ARGV: the key prefix of sorted sets, the request, the reservation, the cap on notes, and the
-- server's run id and count of evicted keys.
-- It may use only the commands that docs/security.md has users allow.
local META, SESSIONS, RECORDS, LANES, NEW_NOTES, OLD_NOTES, AGENDA = unpack(KEYS, 1, 7)
local FIRST_DUE_SCORE, VERSION_BYTES = 1e15, 8
local prefix, reservation, max_note_bytes = ARGV[1], tonumber(ARGV[3]), tonumber(ARGV[4])
local session, epoch, promised, number, lease, leader_lease, known, new_identity, list, lanes_version, reset,
  writes, drops, new_notes, reads, notes, want, picks, peeks, horizon = unpack(cmsgpack.unpack(ARGV[2]), 1, 20)
local NONE = {}

local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]

local function text(n) return string.format('%d', n) end

-- Runs a command on any number of arguments, in slices that Lua's stack can hold.
local function each_slice(command, key, args, results)
  for first = 1, #args, 2000 do
    local slice = redis.call(command, key, unpack(args, first, math.min(first + 1999, #args)))
    if results then
      for i = 1, #slice do results[first + i - 1] = slice[i] or '' end
    end
  end
  return results
end

local meta = redis.call('HMGET', META, 'identity', 'epoch', 'hold', 'leader', 'leader_until', 'lanes', 'restarted')
local identity, store_epoch, recovery_end = meta[1], tonumber(meta[2]) or 0, tonumber(meta[3]) or 0
local store_lanes_version = tonumber(meta[6]) or 0

local expiry, last_number, last_verdicts = 0, 0, ''
if session ~= 0 then
  local state = redis.call('HGET', SESSIONS, text(session))
  if state then expiry, last_number, last_verdicts = cmsgpack.unpack(state) end
end

if reset and expiry > now and epoch == store_epoch then identity = nil end

-- A store that is new, restarted or behind its client may have forgotten leases.
local rolled_back = session ~= 0 and lease > 0 and (epoch > store_epoch or epoch == store_epoch and promised > now and last_number < number - 1)
if (not identity or meta[7] or rolled_back) and lease > 0 then
  if identity or known ~= '' then recovery_end = now + lease end
  if not identity then
    -- What is left of a store that lost some keys contradicts itself.
    if store_epoch > 0 or redis.call('EXISTS', SESSIONS, RECORDS, LANES) > 0 or tonumber(ARGV[6]) > 0 then
      recovery_end = (store_epoch > 0 or recovery_end > 0) and now + lease or 0
      for _, key in ipairs(redis.call('KEYS', prefix .. '*')) do
        if key ~= META and key ~= NEW_NOTES and key ~= OLD_NOTES then redis.call('UNLINK', key) end
      end
    end
    redis.call('HSETNX', META, 'server', ARGV[5])
    redis.call('HSETNX', META, 'evicted', ARGV[6])
  end
  identity, store_epoch, store_lanes_version, expiry = identity or new_identity, math.max(now, epoch + 1), now, 0
  redis.call('DEL', SESSIONS)
  redis.call('HDEL', META, 'restarted', 'leader_until')
  redis.call('HSET', META, 'identity', identity, 'epoch', text(store_epoch), 'hold', text(recovery_end), 'lanes', text(now))
  meta[5] = nil
end

if session == 0 then
  if known ~= '' and known ~= identity then
    recovery_end = math.max(recovery_end, store_epoch + lease, redis.call('HLEN', SESSIONS) == 0 and now + lease or 0)
    redis.call('HSET', META, 'hold', text(recovery_end))
  end
  session = math.max(now, store_epoch)
  while redis.call('HEXISTS', SESSIONS, text(session)) == 1 do session = session + 1 end
elseif expiry <= now or epoch ~= store_epoch or number < last_number then
  return cmsgpack.pack({ now, 0, store_epoch, identity or '', recovery_end, false, 0, false, NONE, NONE, '', NONE, NONE, NONE, NONE, NONE, NONE })
end

local leader = false
local mine, leader_until = meta[4] == text(session), tonumber(meta[5]) or 0
if mine or leader_lease > 0 and leader_until <= now then
  leader = leader_lease > 0
  if not (mine and leader and leader_until - now > leader_lease * 0.8) then
    redis.call('HSET', META, 'leader', leader and text(session) or '', 'leader_until', text(now + leader_lease))
  end
end

local keys = {}
for i, write in ipairs(writes or NONE) do keys[i] = write[1] end
local records = each_slice('HMGET', RECORDS, keys, {})

local verdicts = last_verdicts
if number ~= last_number then
  local verdict_list, puts, deletes, placed, lowest, dropped, counts = {}, {}, {}, {}, {}, {}, {}
  local function drop(members)
    for _, member in ipairs(members or NONE) do
      local args = dropped[member[1]] or {}
      dropped[member[1]], args[#args + 1] = args, member[2]
    end
  end
  for i, write in ipairs(writes or NONE) do
    local verdict = string.sub(records[i], 1, VERSION_BYTES) == write[2] and 'w' or 'c'
    for _, member in ipairs(write[3] or NONE) do
      if not redis.call('ZSCORE', prefix .. member[1], member[2]) then verdict = 'm' end
    end
    verdict_list[i] = verdict
    if verdict == 'w' then
      for _, entry in ipairs(write[4] or NONE) do
        if entry[2] == '' then
          deletes[#deletes + 1] = entry[1]
        else
          local n = #puts
          puts[n + 1], puts[n + 2] = entry[1], entry[2]
        end
      end
      for _, member in ipairs(write[5] or NONE) do
        local args = placed[member[1]] or {}
        local n = #args
        placed[member[1]], args[n + 1], args[n + 2] = args, text(member[3]), member[2]
        lowest[member[1]] = math.min(lowest[member[1]] or member[3], member[3])
      end
      drop(write[6])
      for _, count in ipairs(write[7] or NONE) do counts[count[1]] = (counts[count[1]] or 0) + count[2] end
    end
  end
  drop(drops)
  verdicts = table.concat(verdict_list)

  each_slice('HSET', RECORDS, puts)
  each_slice('HDEL', RECORDS, deletes)
  for set, args in pairs(placed) do each_slice('ZADD', prefix .. set, args) end
  for set, score in pairs(lowest) do
    if string.find(set, '^lane:') or string.find(set, '^later:') then redis.call('ZADD', AGENDA, 'LT', text(score), set) end
  end
  for set, args in pairs(dropped) do each_slice('ZREM', prefix .. set, args) end
  for lane, change in pairs(counts) do
    local tasks = redis.call('HINCRBY', LANES, lane, text(change))
    if tasks <= 0 then redis.call('HDEL', LANES, lane) end
    if tasks <= 0 or tasks == change then store_lanes_version = redis.call('HINCRBY', META, 'lanes', 1) end
  end

  local note_args, note_bytes = {}, 0
  for i, note in ipairs(new_notes or NONE) do
    note_args[2 * i - 1], note_args[2 * i] = note[1], note[2]
    note_bytes = note_bytes + #note[1] + #note[2] + 80
  end
  each_slice('HSET', NEW_NOTES, note_args)
  if note_bytes > 0 and redis.call('HINCRBY', META, 'note_bytes', note_bytes) > max_note_bytes / 2 then
    redis.call('UNLINK', OLD_NOTES)
    redis.call('RENAME', NEW_NOTES, OLD_NOTES)
    redis.call('HDEL', META, 'note_bytes')
  end
end

redis.call('HSET', SESSIONS, text(session), cmsgpack.pack(now + lease, number, verdicts))

local current = {}
for i = 1, #keys do
  if string.sub(verdicts, i, i) ~= 'w' then current[#current + 1] = records[i] end
end

local sessions, lanes = {}, {}
list = list or lanes_version ~= store_lanes_version
if list then
  local all = redis.call('HGETALL', SESSIONS)
  for i = 1, #all, 2 do
    local ends = cmsgpack.unpack(all[i + 1])
    if ends > now then sessions[#sessions + 1] = { '', all[i], ends } else redis.call('HDEL', SESSIONS, all[i]) end
  end
  all = redis.call('HGETALL', LANES)
  for i = 1, #all, 2 do lanes[#lanes + 1] = { all[i], tonumber(all[i + 1]) } end
end

local found_notes = each_slice('HMGET', NEW_NOTES, notes or NONE, {})
if #found_notes > 0 and redis.call('EXISTS', OLD_NOTES) == 1 then
  for i, note in ipairs(each_slice('HMGET', OLD_NOTES, notes, {})) do
    if found_notes[i] == '' then found_notes[i] = note end
  end
end

local picked, reserved_until = {}, text(now + reservation)
for i, pick in ipairs(picks or NONE) do
  local set, free = prefix .. pick[1], pick[3]
  local limit = free and pick[2] or math.min(pick[2], want)
  local names, next_score = {}, 0
  if limit > 0 then
    names = redis.call('ZRANGEBYSCORE', set, text(FIRST_DUE_SCORE), pick[4] and '+inf' or text(now), 'LIMIT', 0, limit)
    if #names < limit then
      for _, name in ipairs(redis.call('ZRANGEBYSCORE', set, 0, '(' .. text(FIRST_DUE_SCORE), 'LIMIT', 0, limit - #names)) do
        names[#names + 1] = name
      end
    end
    if #names < limit then
      next_score = tonumber(redis.call('ZRANGEBYSCORE', set, '(' .. text(now), '+inf', 'WITHSCORES', 'LIMIT', 0, 1)[2]) or -1
    end
    local args = {}
    for j, name in ipairs(names) do args[2 * j - 1], args[2 * j] = reserved_until, name end
    each_slice('ZADD', set, args)
    if not free then want = want - #names end
  end
  picked[i] = { names, each_slice('HMGET', RECORDS, names, {}), next_score }
end

local peeked = {}
for i, peek in ipairs(peeks or NONE) do
  local set = prefix .. peek[1]
  local names = redis.call('ZREVRANGE', set, 0, peek[2] - 1)
  local highest = names[1] and tonumber(redis.call('ZSCORE', set, names[1])) or 0
  peeked[i] = { names, redis.call('ZCOUNT', set, 0, text(now)), highest, redis.call('ZCOUNT', set, 0, '+inf') }
end

-- The agenda scores each set no later than its first member. What has come up is put right here.
local agenda = {}
if horizon > 0 then
  for _, set in ipairs(redis.call('ZRANGEBYSCORE', AGENDA, 0, text(now + horizon))) do
    local first = tonumber(redis.call('ZRANGEBYSCORE', prefix .. set, 0, '+inf', 'WITHSCORES', 'LIMIT', 0, 1)[2])
    if not first then
      redis.call('ZREM', AGENDA, set)
    elseif first > now + horizon then
      redis.call('ZADD', AGENDA, text(first), set)
    else
      agenda[#agenda + 1] = set
    end
  end
end

return cmsgpack.pack({
  now, session, store_epoch, identity or '', recovery_end, leader, store_lanes_version, list, sessions, lanes,
  verdicts, current, each_slice('HMGET', RECORDS, reads or NONE, {}), found_notes, picked, peeked, agenda,
})
