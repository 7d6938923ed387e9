"""Small, made-up tables of each kind."""

SPC_HEADER = "om,yr,mo,dy,date,time,tz,st,mag,slat,slon,elat,elon,len,wid,ns,sn,sg\n"
SPC = SPC_HEADER + (
    "1,2020,5,3,2020-05-03,19:26:00,3,OK,4,35.1,-97.8,35.4,-97.4,32.5,100,2,0,1\n"
    "1,2020,5,3,2020-05-03,19:26:00,3,OK,4,35.1,-97.8,35.2,-97.6,12.0,100,2,1,2\n"
    "2,2020,5,14,2020-05-14,00:05:00,9,KS,-9,38.5,-99.5,0.0,0.0,0.0,10,1,1,1\n"
    "3,2020,5,15,2020-05-15,10:00:00,3,KS,0,0.0,0.0,0.0,0.0,0.0,10,1,1,1\n"
)
TRACKS = "track,time,latitude,longitude\nA,2011-04-27 20:05,33.5,-87.5\n"
GAUGES = "date,a,b\n1990-01-30,1.5,200\n1990-01-31,,210\n1990-02-01,-3,-9999\n"
GRID = """
task = "rain"
model = "logistic"
window = 4
wide = 6
shift = 1
draws = 1
inputs = [{ file = "z.nc" }]
target = { file = "rain.nc", latitude = 45.5, longitude = -2.5 }
"""
