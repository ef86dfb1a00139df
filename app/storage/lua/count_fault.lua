-- Append the digest of a failed call, and return the number of stored digests.
-- The list is a space-separated string, so that MGET can read it with the failure records.
local MAX_DIGESTS = 20
local digest, ttl_s = ARGV[1] .. ' ', ARGV[2]

local digests = ((redis.call('GET', KEYS[1]) or '') .. digest):sub(-MAX_DIGESTS * #digest)
redis.call('SET', KEYS[1], digests, 'EX', ttl_s)
return #digests / #digest
