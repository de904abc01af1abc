# Loaded by every script. Reads the titles and ranges from the CSV file `data`, and opens `image`.
# docs/report.md describes the columns.
ends_with(name, end) = strlen(name) >= strlen(end) && name[strlen(name) - strlen(end) + 1:] eq end
if (!ends_with(image, ".svg") && !ends_with(image, ".png")) {
    print "usage: gnuplot -c ".kind.".gp RESULTS/plots/NAME.".kind.".csv IMAGE.svg|IMAGE.png"
    exit status 2
}
# All kinds have the same columns, so the wrong script would draw a misleading chart.
do for [other in "bars distribution lines order ratios stack"] {
    if (other ne kind && ends_with(data, ".".other.".csv")) {
        print data." is drawn by ".other.".gp"
        exit status 2
    }
}
set encoding utf8
set datafile separator comma

first_column = ""
stats data every ::0::0 using (first_column = strcol(1), 0) nooutput
if (first_column ne "name") {
    print data." is not a chart's CSV file; give one of a result's plots/*.".kind.".csv"
    exit status 2
}

stats data using (column("line")):(column("row")) nooutput
line_count = int(STATS_max_x)
row_count = int(STATS_max_y)

# Arrays start at 1, so line N is at N + 1. Line 0 holds the headings between bars.
array Key[line_count + 1]
array KeyColour[line_count + 1]
heading = x_title = y_title = ""
top = 0
bottom = x_least = 1e300
x_most = -1e300
larger(most, value) = value > most ? value : most
smaller(least, value) = value < least ? value : least
decode(s) = (at = strstrt(s, "%"), \
    at ? s[1:at - 1].sprintf("%c", int("0x".s[at + 1:at + 2])).decode(s[at + 3:]) : s)
text(name) = decode(strcol(name))
number(name) = strlen(strcol(name)) ? column(name) : NaN
stats data using (place = int(column("line")) + 1, \
    Key[place] = text("key"), KeyColour[place] = int(column("key_colour")), \
    heading = heading.text("title"), \
    x_title = x_title.text("x_title"), y_title = y_title.text("y_title"), \
    top = larger(larger(top, number("y")), number("high")), \
    bottom = smaller(smaller(bottom, number("y")), number("low")), \
    x_most = larger(x_most, number("x")), x_least = smaller(x_least, number("x")), 0) nooutput
top = top > 0 || bottom < 0 ? top : 1

of_line(i, name) = column("line") == i ? number(name) : NaN
marker(i) = int(word("7 5 9 13 11 6 4 8", (i - 1) % 8 + 1))

# A heading too long for the image is broken at the space nearest to its middle.
cut = 0
if (strlen(heading) > 58) {
    middle = strlen(heading) / 2
    do for [i = 1:strlen(heading)] {
        if (heading[i:i] eq " " && abs(i - middle) < abs(cut - middle)) { cut = i }
    }
}
if (cut) { heading = heading[1:cut - 1]."\n".heading[cut + 1:] }

width = kind eq "ratios" ? 760 : 600
height = (row_count ? 125 + 22 * row_count : 340) + (has_key ? 12 + 20 * ((line_count + 1) / 2) : 0)
height = height + (cut ? 20 : 0)
if (ends_with(image, ".png")) {
    set terminal pngcairo noenhanced size 2 * width, 2 * height font "sans,10" fontscale 2 linewidth 2
    marker_size = 2
} else {
    set terminal svg noenhanced size width, height dynamic font "sans-serif,14" background "white"
    marker_size = 0.75
}
# rtprobe sets to_stdout, and saves the image itself.
if (!exists("to_stdout")) { set output image }

set title heading offset 0, -0.5
set xtics offset 0, 0.3
set xlabel offset 0, 0.7
set border 3 linecolor "#555555"
set tics nomirror out scale 0.5 textcolor "#222222"
set style line 100 linecolor "#dddddd" linewidth 1
set key below horizontal Left reverse samplen 2 width 1 height 0.8
if (!has_key) { unset key }
