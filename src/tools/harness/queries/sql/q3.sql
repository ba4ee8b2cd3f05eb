SELECT p.name, p.city, p.state, a.id AS auction
FROM auction a JOIN person p ON p.id = a.seller
WHERE a.category = 10 AND p.state IN ('ca', 'id', 'or')
