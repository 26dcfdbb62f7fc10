#!/usr/bin/env node
import { bundleIn } from './launch/bundle.ts';

bundleIn(new URL('../bundle/', import.meta.url)).start('program');
