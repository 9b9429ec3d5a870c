-- Counts deleted images: always exactly one row. Each node polls it, and empties its image cache when it changes.
create table image_deletions (
    only_row boolean primary key default true check (only_row),
    deletion_count bigint not null default 0
);
insert into image_deletions default values;

-- For the list of uploads, newest first.
create index on images (created_at, name);
