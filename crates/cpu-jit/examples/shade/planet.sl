// A planet with mountains, seas and clouds, found by marching along each ray.

fn dot(a, b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
fn length(v) { return sqrt(dot(v, v)); }
fn unit(v) { return v / length(v); }
fn saturate(x) { return min(max(x, 0), 1); }
fn mix(a, b, t) { return a + (b - a) * saturate(t); }

fn fractal(p) {
    let sum = 0;
    let weight = 0.5;
    for octave in 0..6 {
        sum += weight * noise(p);
        p = vector(0.8 * p.y + 0.6 * p.z, p.x, 0.6 * p.y - 0.8 * p.z) * 2.1 + 7;
        weight *= 0.5;
    }
    return sum;
}

fn elevation(p) { return fractal(unit(p) * 2.2 + 11); }
fn distance(p) { return length(p) - 1 - 0.06 * max(elevation(p), 0); }

fn normal(p) {
    let e = 0.002;
    let slope = vector(distance(p + vector(e, 0, 0)), distance(p + vector(0, e, 0)),
                       distance(p + vector(0, 0, e)));
    return unit(slope - distance(p));
}

fn surface(p, ray, sun) {
    let height = elevation(p);
    let n = normal(p);
    let paint = color(0, 0, 0);
    if height > 0 {
        paint = ramp("land", height * 1.7 + p.y * p.y * p.y * p.y * 0.7);
    } else {
        let glint = saturate(dot(n, unit(sun - ray)));
        for squaring in 0..7 { glint *= glint; }
        paint = ramp("sea", 1 + height * 4) + glint * color(0.6, 0.5, 0.35);
    }
    let cloud = fractal(p * vector(3, 6, 3) + fractal(p * 4) * 0.8) * 3 - 0.35;
    let light = saturate(dot(n, sun)) * saturate(dot(unit(p), sun) * 4) * 1.15 + 0.01;
    return mix(paint, color(0.95, 0.95, 0.95), cloud) * light;
}

fn space(ray) {
    let star = saturate(noise(ray * 420) * 14 - 13.1);
    return color(0.012, 0.004, 0.03) * saturate(fractal(ray * 4) + 0.4) + star * star;
}

fn main(x, y) {
    let sun = unit(vector(-0.75, 0.35, 0.55));
    let ray = unit(vector(x, y, -2.4));
    let p = vector(0, 0, 3.1);

    // The air glows where the ray passes close to the ground.
    let nearest = p - ray * dot(p, ray);
    let rim = saturate(1 - abs(length(nearest) - 1) * 7);
    let air = color(0.12, 0.3, 0.7) * rim * rim * rim * rim * saturate(dot(unit(nearest), sun) + 0.3);

    let steps = 0;
    while length(nearest) < 1.06 && steps < 60 {
        let gap = distance(p);
        if gap < 0.0005 { return surface(p, ray, sun) + air; }
        if p.z < -1 { break; }
        p += ray * gap * 0.8;
        steps += 1;
    }
    return space(ray) + air;
}
