-- Makes, renews or cancels a reservation, and returns 1 if its owner may send now. Follows rate_limits.lua.
--
-- ARGV[1]  the SlotReservation, as a JSON object; protocol.py describes it

local reservation = cjson.decode(ARGV[1])
address_delay, address_limit = reservation.address_delay, reservation.address_limit

-- Reserves `limiter` if `needed`, or else cancels. Returns whether it is reserved and due.
local function update_reservation(limiter, needed)
  if (limiter.reserved_until or 0) > now and limiter.reserved_by ~= reservation.owner then return false end
  needed = needed and reservation.lifetime > 0
  limiter.reserved_by, limiter.reserved_until = reservation.owner, needed and now + reservation.lifetime or 0
  return needed and limiter.due <= now
end

local host = get_host(reservation.host)
if reservation.sent then apply_delay(host, math.max(reservation.delay, get_delay(host))) end
local blocked = update_recovery() or host.paused or crawl.paused or (crawl.held_until or 0) > now
local available = update_reservation(host, not blocked) and host.active == 0
if reservation.address ~= "" then
  local address = get_address(reservation.address)
  if reservation.sent then apply_delay(address, address_delay) end
  local free = address.opening == 0 and (address_limit == 0 or address.active < address_limit)
  available = update_reservation(address, available) and free
end
save_state()
return available and 1 or 0
