SELECT window_end, vehicle, max(ts) AS reported, arg_max(speed, ts) AS speed, arg_max(highway, ts) AS highway,
  arg_max(lane, ts) AS lane, arg_max(direction, ts) AS direction, arg_max(position // 5280, ts) AS segment
FROM HOP(reports, ts, INTERVAL 1 SECOND, INTERVAL 30 SECOND)
GROUP BY window_end, vehicle
