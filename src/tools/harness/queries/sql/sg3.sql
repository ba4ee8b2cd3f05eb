WITH each_plug AS (
  SELECT window_end, house, avg(value) AS mean_load
  FROM HOP(plugs, ts, INTERVAL 1 SECOND, INTERVAL 1 HOUR)
  GROUP BY window_end, plug, household, house
), all_plugs AS (
  SELECT window_end, avg(value) AS mean_load FROM HOP(plugs, ts, INTERVAL 1 SECOND, INTERVAL 1 HOUR) GROUP BY window_end
)
SELECT e.window_end, e.house, count(*) AS outliers
FROM each_plug e JOIN all_plugs a ON e.window_end = a.window_end AND e.mean_load > a.mean_load
GROUP BY e.window_end, e.house
