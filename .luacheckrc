std = 'lua51'
-- Each gate script runs with common.lua in front of it.
files['server/src'] = { read_globals = { 'redis', 'struct', 'KEYS', 'ARGV', 'common' } }
files['bench/baselines'] = { read_globals = { 'redis', 'KEYS', 'ARGV' } }
files['bench/*.wrk.lua'] = { read_globals = { 'wrk' }, globals = { 'setup', 'init', 'request', 'delay', 'done' } }
exclude_files = { '**/*.d.lua' }
