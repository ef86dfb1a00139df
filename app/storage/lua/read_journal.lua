-- Return whether more entries may follow, and the entries after entry number `after`.
-- Reading stops once the entries exceed `max_bytes`.
local BATCH_SIZE = 8
local journal_key, after, max_bytes = KEYS[1], ARGV[1], tonumber(ARGV[2])

local entries, total_bytes, start = {}, 0, after .. '-1'
repeat
  local batch = redis.call('XRANGE', journal_key, start, '+', 'COUNT', BATCH_SIZE)
  for _, entry in ipairs(batch) do
    if total_bytes > max_bytes then return {1, entries} end
    entries[#entries + 1] = entry
    total_bytes, start = total_bytes + #entry[2][2], '(' .. entry[1]
  end
until #batch < BATCH_SIZE
return {0, entries}
